#pragma once

#include <QStackedWidget>

#include "gui/screens/screen.hpp"

namespace spindrift::gui {

// The sidebar, which always shows the state, beside one screen at a time.
class MainWindow : public QWidget {
 public:
  // `closing` is called in place of closing it.
  MainWindow(DaemonLink& link, const QStringList& login_command, Action closing);

  [[nodiscard]] const Desk& desk() const { return desk_; }
  void bring_forward();

 protected:
  void closeEvent(QCloseEvent* event) override;
  void showEvent(QShowEvent* event) override;

 private:
  struct Place {
    Button* tab;
    Screen* screen;
    bool needs_network;
  };

  void add_place(const QString& name, Icon icon, Screen* screen, bool needs_network);
  QWidget* make_sidebar();
  void say(const QString& text, Tone tone);
  void refresh();

  Desk desk_;
  Action closing_;
  std::vector<Place> places_;
  std::size_t place_ = 0;
  Screen* trouble_ = make_trouble_screen(desk_);
  Screen* welcome_ = make_welcome_screen(desk_);
  QStackedWidget* screens_ = new QStackedWidget;
  QBoxLayout* tabs_ = column({}, 0);
  Label* state_ = new Label{{}, Type::kAction};
  Glyph* traffic_glyph_ = new Glyph{Icon::kDash, Tone::kMuted};
  Label* traffic_ = new Label{{}, Type::kAction};
  Notice* message_ = new Notice;
  QWidget* message_bar_ = nullptr;
  QTimer message_timer_;
};

}  // namespace spindrift::gui
