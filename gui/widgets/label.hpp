#pragma once

#include <QLabel>

#include "gui/widgets/theme.hpp"

namespace spindrift::gui {

// Plain text, whatever it holds. It wraps inside a word where it must, as in a key name, and takes no room
// while it is empty.
class Label : public QLabel {
 public:
  explicit Label(const QString& text = {}, Type type = Type::kBody, Tone tone = Tone::kPlain);

  void set(const QString& text);
  void set(const QString& text, Tone tone);
  Label* centred();
  Label* unbroken();

  [[nodiscard]] QSize sizeHint() const override;
  [[nodiscard]] QSize minimumSizeHint() const override;
  [[nodiscard]] int heightForWidth(int width) const override;

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  // Returns the height of the text at this width, and draws it if there is a painter.
  int flow(int width, QPainter* painter) const;
  [[nodiscard]] int line_height() const;

  Tone tone_;
  bool may_break_ = true;
};

Label* note(const QString& text = {});
Label* caption(const QString& text);

}  // namespace spindrift::gui
