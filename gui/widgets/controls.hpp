#pragma once

#include <QAbstractButton>
#include <QComboBox>
#include <QVariantAnimation>

#include "gui/widgets/surfaces.hpp"

namespace spindrift::gui {

using Action = std::function<void()>;

// Room around a control for the ring that shows the keyboard's focus.
inline constexpr int kRingRoom = 3;
void paint_focus(QPainter& painter, const QWidget& widget, double radius);

// A click never checks a control: its owner does, once the thing is so.
class Control : public QAbstractButton {
 public:
  Control(const QString& name, Action action);
  // Tells it apart, for a screen reader, from others with the same caption.
  Control* named(const QString& name);

 protected:
  void nextCheckState() override {}
  void keyPressEvent(QKeyEvent* event) override;
  [[nodiscard]] QRectF face() const;
};

class Button : public Control {
 public:
  enum class Look : std::uint8_t { kPrimary, kPlain, kQuiet, kDanger, kTab, kSegment };

  Button(const QString& text, Look look, Icon icon, Action action);
  void set_caption(const QString& text);
  [[nodiscard]] QSize sizeHint() const override;

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  [[nodiscard]] std::pair<QColor, QColor> fill_and_ink() const;

  QString caption_;
  Look look_;
  Icon icon_;
};
using Look = Button::Look;

class Switch : public Control {
 public:
  // `wanted` is given the state that the user asks for.
  Switch(const QString& name, const std::function<void(bool)>& wanted, int height = 26);
  void set(bool on, Tone tone = Tone::kAccent);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  QVariantAnimation slide_;
  Tone tone_ = Tone::kAccent;
};

// A few values side by side, of which one holds.
class Segments : public Canvas {
 public:
  struct Option {
    QString value, text;
  };
  Segments(const QString& name, std::initializer_list<Option> options);
  void on_pick(std::function<void(const QString&)> picked) { picked_ = std::move(picked); }
  void set(const QString& value);

 private:
  std::vector<std::pair<QString, Button*>> buttons_;
  std::function<void(const QString&)> picked_;
};

// One of a list, with a note.
class Choice : public Control {
 public:
  Choice(const QString& title, const QString& text, Action action);

 protected:
  void paintEvent(QPaintEvent* event) override;
};

class Picker : public QComboBox {
 public:
  explicit Picker(const QString& name);

 protected:
  void paintEvent(QPaintEvent* event) override;
};

// A setting: its name, its cost in a sentence, and its control.
QBoxLayout* setting_row(const QString& title, Label* cost, Part control);

}  // namespace spindrift::gui
