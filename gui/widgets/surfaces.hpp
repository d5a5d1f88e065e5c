#pragma once

#include <functional>

#include "gui/widgets/boxes.hpp"
#include "gui/widgets/icons.hpp"
#include "gui/widgets/label.hpp"

// What is only looked at.
namespace spindrift::gui {

void paint_panel(QPainter& painter, const QRectF& box, double radius, const QBrush& fill,
                 const QColor& outline);

// A widget that is nothing but its painting.
class Canvas : public QWidget {
 public:
  using Paint = std::function<void(QPainter&, const QRectF&)>;
  explicit Canvas(Paint paint) : paint_{std::move(paint)} {}

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  Paint paint_;
};

QWidget* logo(int size);
QWidget* divider();

// An icon. From 32 pixels up, it sits on a disc.
class Glyph : public Canvas {
 public:
  Glyph(Icon icon, Tone tone, int size = 18);
  void set(Icon icon, Tone tone);

 private:
  void paint(QPainter& painter, const QRectF& box) const;

  Icon icon_;
  Tone tone_;
};

class Card : public Canvas {
 public:
  explicit Card(QLayout* content, int padding = kPadding);
  void tint(Tone tone);

 private:
  Tone tone_ = Tone::kPlain;
};

// A sentence that must be noticed. It takes no room while it is empty.
class Notice : public Card {
 public:
  explicit Notice(const QString& text = {}, Tone tone = Tone::kWarning);
  void set(const QString& text, Tone tone);

 private:
  Glyph* glyph_ = new Glyph{Icon::kInfo, Tone::kAccent};
  Label* label_ = new Label{{}, Type::kSmall};
};

// What becomes of one kind of traffic.
class LaneTile : public Card {
 public:
  explicit LaneTile(const QString& traffic);
  void set(const Lane& lane);

 private:
  Glyph* glyph_ = new Glyph{Icon::kDash, Tone::kMuted, 20};
  Label* word_ = new Label{{}, Type::kHeading};
  Label* note_ = note();
};

// Stands in for a screen's content while there is none.
class EmptyState : public Card {
 public:
  explicit EmptyState(Icon icon);
  void set(const QString& title, const QString& text);

 private:
  Label* title_ = new Label{{}, Type::kHeading};
  Label* text_ = new Label{{}, Type::kBody, Tone::kMuted};
};

}  // namespace spindrift::gui
