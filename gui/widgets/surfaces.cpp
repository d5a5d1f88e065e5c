#include "gui/widgets/surfaces.hpp"

namespace spindrift::gui {

void paint_panel(QPainter& painter, const QRectF& box, double radius, const QBrush& fill,
                 const QColor& outline) {
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(outline);
  painter.setBrush(fill);
  painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
}

void Canvas::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  painter.setRenderHint(QPainter::Antialiasing);
  paint_(painter, rect());
}

QWidget* logo(int size) {
  auto* canvas = new Canvas{paint_logo};
  canvas->setFixedSize(size, size);
  return canvas;
}

QWidget* divider() {
  auto* canvas =
      new Canvas{[](QPainter& painter, const QRectF& box) { painter.fillRect(box, colours().line); }};
  canvas->setFixedHeight(1);
  return canvas;
}

Glyph::Glyph(Icon icon, Tone tone, int size)
    : Canvas{[this](QPainter& painter, const QRectF& box) { paint(painter, box); }},
      icon_{icon},
      tone_{tone} {
  setFixedSize(size, size);
}

void Glyph::set(Icon icon, Tone tone) {
  if (icon == icon_ && tone == tone_) return;
  icon_ = icon;
  tone_ = tone;
  update();
}

void Glyph::paint(QPainter& painter, const QRectF& box) const {
  const QColor colour = colour_of(tone_);
  if (box.width() < 32) return paint_icon(painter, icon_, box, colour);
  paint_panel(painter, box, box.width() / 2, washed(colours().card, tone_, box.width() > 64 ? 0.5 : 1.7),
              faded(colour, box.width() > 48 ? 0.4 : 0));
  const double inset = box.width() * 0.23;
  paint_icon(painter, icon_, box.adjusted(inset, inset, -inset, -inset), colour);
}

Card::Card(QLayout* content, int padding)
    : Canvas{[this](QPainter& painter, const QRectF& box) {
        const double amount = tone_ == Tone::kPlain ? 0 : 1;
        paint_panel(painter, box, std::min(kCardRadius, box.height() / 4),
                    washed(colours().card, tone_, amount), washed(colours().line, tone_, 4 * amount));
      }} {
  content->setContentsMargins(padding, padding, padding, padding);
  setLayout(content);
}

void Card::tint(Tone tone) {
  if (std::exchange(tone_, tone) != tone) update();
}

Notice::Notice(const QString& text, Tone tone) : Card{row({}, 10), 11} {
  layout()->addWidget(glyph_);
  layout()->addWidget(label_);
  label_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  set(text, tone);
}

void Notice::set(const QString& text, Tone tone) {
  tint(tone);
  glyph_->set(tone == Tone::kGood     ? Icon::kCheck
              : tone == Tone::kAccent ? Icon::kInfo
                                      : Icon::kWarning,
              tone);
  label_->set(text);
  if (parentWidget() != nullptr || text.isEmpty()) setVisible(!text.isEmpty());
}

LaneTile::LaneTile(const QString& traffic) : Card{column({}), kApart} {
  layout()->addWidget(boxed(column({caption(traffic), row({glyph_, grown(word_)}), note_, {}}, kTight)));
}

void LaneTile::set(const Lane& lane) {
  glyph_->set(icon_of(lane.exposure), lane.tone());
  word_->set(lane.word(), lane.tone());
  note_->set(lane.note);
}

EmptyState::EmptyState(Icon icon) : Card{column({}), 2 * kMargin} {
  layout()->addWidget(boxed(column(
      {{}, row({{}, new Glyph{icon, Tone::kAccent, 64}, {}}), title_->centred(), text_->centred(), {}}, 10)));
}

void EmptyState::set(const QString& title, const QString& text) {
  title_->set(title);
  text_->set(text);
}

}  // namespace spindrift::gui
