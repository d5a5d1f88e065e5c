#include "gui/widgets/label.hpp"

#include <QPainter>
#include <QTextLayout>
#include <QtMath>

namespace spindrift::gui {

Label::Label(const QString& text, Type type, Tone tone) : tone_{tone} {
  setTextFormat(Qt::PlainText);
  setWordWrap(true);
  setFont(font_of(type));
  setText(text);
  if (text.isEmpty()) hide();
}

void Label::set(const QString& text) {
  if (text == this->text()) return;
  setText(text);
  // Showing a widget that has no parent yet would open a window.
  if (parentWidget() != nullptr) setVisible(!text.isEmpty());
}

void Label::set(const QString& text, Tone tone) {
  if (std::exchange(tone_, tone) != tone) update();
  set(text);
}

Label* Label::centred() {
  setAlignment(Qt::AlignHCenter);
  return this;
}

Label* Label::unbroken() {
  may_break_ = false;
  return this;
}

int Label::line_height() const {
  return qRound(font().pixelSize() * (font().pixelSize() > 20 ? 1.25 : 1.42));
}

QSize Label::sizeHint() const {
  return {qCeil(QFontMetricsF{font()}.horizontalAdvance(text())) + 2, line_height()};
}

QSize Label::minimumSizeHint() const {
  return may_break_ ? sizeHint().boundedTo({48, line_height()}) : sizeHint();
}

int Label::heightForWidth(int width) const { return flow(width, nullptr); }

int Label::flow(int width, QPainter* painter) const {
  QTextOption option{alignment() & Qt::AlignHorizontal_Mask};
  option.setWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
  QTextLayout lines{text().replace('\n', QChar::LineSeparator), font()};
  lines.setTextOption(option);
  lines.beginLayout();
  int used = 0;
  for (QTextLine line = lines.createLine(); line.isValid(); line = lines.createLine()) {
    line.setLineWidth(width);
    line.setPosition({0, used + std::round((line_height() - line.height()) / 2)});
    used += line_height();
  }
  lines.endLayout();
  if (painter != nullptr) lines.draw(painter, QPoint{0, (height() - used) / 2});
  return used;
}

void Label::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter{this};
  painter.setPen(colour_of(isEnabled() ? tone_ : Tone::kMuted));
  flow(width(), &painter);
}

Label* note(const QString& text) { return new Label{text, Type::kSmall, Tone::kMuted}; }
Label* caption(const QString& text) { return new Label{text, Type::kCaption, Tone::kMuted}; }

}  // namespace spindrift::gui
