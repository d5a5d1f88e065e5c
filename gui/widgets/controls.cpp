#include "gui/widgets/controls.hpp"

#include <QKeyEvent>
#include <QStyledItemDelegate>

namespace spindrift::gui {
namespace {
constexpr int kButtonIcon = 17;
constexpr QMarginsF kRingMargins{kRingRoom, kRingRoom, kRingRoom, kRingRoom};
}  // namespace

void paint_focus(QPainter& painter, const QWidget& widget, double radius) {
  if (!widget.hasFocus()) return;
  painter.setPen(QPen{colours().ink, 2});
  painter.setBrush(Qt::NoBrush);
  painter.drawRoundedRect(QRectF{widget.rect()}.adjusted(1, 1, -1, -1), radius + 2, radius + 2);
}

Control::Control(const QString& name, Action action) {
  setAccessibleName(name);
  setFocusPolicy(Qt::TabFocus);
  setCursor(Qt::PointingHandCursor);
  setAttribute(Qt::WA_Hover);
  connect(this, &QAbstractButton::clicked, this, [action = std::move(action)] { action(); });
}

Control* Control::named(const QString& name) {
  setAccessibleName(name);
  return this;
}

void Control::keyPressEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) return click();
  QAbstractButton::keyPressEvent(event);
}

QRectF Control::face() const { return QRectF{rect()} - kRingMargins; }

Button::Button(const QString& text, Look look, Icon icon, Action action)
    : Control{text, std::move(action)}, caption_{text}, look_{look}, icon_{icon} {
  setFont(font_of(look == Look::kQuiet || look == Look::kSegment ? Type::kAction : Type::kStrong));
  setCheckable(look == Look::kTab || look == Look::kSegment);
  setSizePolicy(look == Look::kTab ? QSizePolicy::Minimum : QSizePolicy::Fixed, QSizePolicy::Fixed);
}

void Button::set_caption(const QString& text) {
  if (std::exchange(caption_, text) == text) return;
  setAccessibleName(text);
  updateGeometry();
  update();
}

QSize Button::sizeHint() const {
  const int icon = icon_ == Icon::kNone ? 0 : kButtonIcon + (caption_.isEmpty() ? 0 : kNear);
  const bool is_small = look_ == Look::kQuiet || look_ == Look::kSegment;
  const int sides = look_ == Look::kQuiet ? 16 : is_small ? 24 : 32;
  return {fontMetrics().horizontalAdvance(caption_) + icon + sides + 2 * kRingRoom,
          font().pixelSize() + (is_small ? 15 : 22) + 2 * kRingRoom};
}

std::pair<QColor, QColor> Button::fill_and_ink() const {
  const Palette& all = colours();
  const QColor clear = faded(all.accent, underMouse() && isEnabled() ? 0.09 : 0);
  if (look_ == Look::kTab)
    return {isChecked() ? faded(all.accent, 0.14) : clear,
            isChecked() ? all.accent : faded(all.muted, isEnabled() ? 1 : 0.45)};
  if (look_ == Look::kQuiet) return {clear, isEnabled() ? all.accent : faded(all.muted, 0.6)};
  if (look_ == Look::kSegment && !isChecked()) return {clear, faded(all.muted, isEnabled() ? 1 : 0.6)};
  if (!isEnabled()) return {all.raised, faded(all.muted, 0.8)};
  const QColor fill = look_ == Look::kPlain ? all.raised : look_ == Look::kDanger ? all.bad : all.accent;
  return {mixed(fill, all.ink,
                isDown()       ? 0.18
                : underMouse() ? 0.08
                               : 0),
          look_ == Look::kPlain ? all.ink : all.on_accent};
}

void Button::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  const auto [fill, ink] = fill_and_ink();
  const double radius = look_ == Look::kSegment ? kControlRadius - 2 : kControlRadius;
  paint_panel(painter, face(), radius, fill,
              look_ == Look::kPlain ? mixed(colours().line, colours().edge, 0.35) : Qt::transparent);
  const int gap = look_ == Look::kTab ? 12 : caption_.isEmpty() ? 0 : kNear;
  const int icon = icon_ == Icon::kNone ? 0 : kButtonIcon + gap;
  const int left =
      look_ == Look::kTab ? 15 : (width() - icon - fontMetrics().horizontalAdvance(caption_)) / 2;
  paint_icon(painter, icon_, QRect{left, (height() - kButtonIcon) / 2, kButtonIcon, kButtonIcon}, ink);
  painter.setPen(ink);
  painter.drawText(rect().adjusted(left + icon, 0, 0, 0),
                   Qt::AlignVCenter | Qt::AlignLeft | Qt::AlignAbsolute, caption_);
  paint_focus(painter, *this, radius);
}

Switch::Switch(const QString& name, const std::function<void(bool)>& wanted, int height)
    : Control{name, [this, wanted] { wanted(!isChecked()); }} {
  setCheckable(true);
  setFixedSize(height * 9 / 5 + 2 * kRingRoom, height + 2 * kRingRoom);
  slide_.setDuration(130);
  slide_.setStartValue(0.0);
  slide_.setEndValue(1.0);
  connect(&slide_, &QVariantAnimation::valueChanged, this, [this] { update(); });
}

void Switch::set(bool on, Tone tone) {
  if (std::exchange(tone_, tone) != tone) update();
  if (on == isChecked()) return;
  setChecked(on);
  // Only under the user's hand.
  if (underMouse() || hasFocus()) slide_.start();
}

void Switch::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  painter.setOpacity(isEnabled() ? 1 : 0.45);
  const double done = slide_.state() == QAbstractAnimation::Running ? slide_.currentValue().toDouble() : 1;
  const double on = isChecked() ? done : 1 - done;
  const QRectF track = face();
  const double radius = track.height() / 2;
  paint_panel(painter, track, radius, mixed(colours().raised, colour_of(tone_), on),
              mixed(colours().edge, colour_of(tone_), on));
  const QPointF centre{track.left() + radius + on * (track.width() - 2 * radius), track.center().y()};
  const double knob = radius * (0.62 + 0.16 * on);
  painter.setPen(Qt::NoPen);
  painter.setBrush(mixed(colours().muted, colours().on_accent, on));
  painter.drawEllipse(centre, knob, knob);
  paint_focus(painter, *this, radius);
}

Segments::Segments(const QString& name, std::initializer_list<Option> options)
    : Canvas{[](QPainter& painter, const QRectF& box) {
        paint_panel(painter, box, kControlRadius + 1, colours().raised, colours().line);
      }} {
  setLayout(row({}, 0));
  setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  for (const Option& option : options) {
    auto* button = new Button{option.text, Look::kSegment, Icon::kNone,
                              [this, value = option.value] { picked_(value); }};
    layout()->addWidget(button->named(name + ": " + option.text));
    buttons_.emplace_back(option.value, button);
  }
}

void Segments::set(const QString& value) {
  for (const auto& [own, button] : buttons_) button->setChecked(own == value);
}

Choice::Choice(const QString& title, const QString& text, Action action) : Control{title, std::move(action)} {
  setCheckable(true);
  setAccessibleDescription(text);
  setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Preferred);
  setLayout(column({new Label{title, Type::kStrong}, note(text)}, 0));
  layout()->setContentsMargins(48, 12, kPadding, 12);
}

void Choice::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  const Palette& all = colours();
  paint_panel(painter, face(), kControlRadius,
              mixed(all.card, all.accent,
                    isChecked()    ? 0.09
                    : underMouse() ? 0.04
                                   : 0),
              isChecked() ? all.accent : all.line);
  const QPointF centre{26, height() / 2.0};
  painter.setPen(QPen{isChecked() ? all.accent : all.edge, isChecked() ? 5.0 : 1.5});
  painter.drawEllipse(centre, isChecked() ? 6.5 : 8, isChecked() ? 6.5 : 8);
  paint_focus(painter, *this, kControlRadius);
}

Picker::Picker(const QString& name) {
  setAccessibleName(name);
  setFocusPolicy(Qt::TabFocus);
  setFont(font_of(Type::kAction));
  setItemDelegate(new QStyledItemDelegate{this});  // The default one ignores the style sheet.
  setFixedSize(font().pixelSize() * 22, font().pixelSize() + 22 + 2 * kRingRoom);
}

void Picker::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  const QRectF face = QRectF{rect()} - kRingMargins;
  paint_panel(painter, face, kControlRadius, colours().card, colours().line);
  paint_icon(painter, Icon::kChevron, {face.right() - 28, face.center().y() - 9, 18, 18}, colours().muted);
  const QRect text = face.toRect().adjusted(12, 0, -34, 0);
  painter.setPen(colours().ink);
  painter.drawText(text, Qt::AlignVCenter,
                   fontMetrics().elidedText(currentText(), Qt::ElideMiddle, text.width()));
  paint_focus(painter, *this, kControlRadius);
}

QBoxLayout* setting_row(const QString& title, Label* cost, Part control) {
  if (control.widget != nullptr) control.widget->setAccessibleDescription(cost->text());
  return row({captioned(new Label{title, Type::kStrong}, cost), control}, kMargin);
}

}  // namespace spindrift::gui
