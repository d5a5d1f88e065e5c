#pragma once

#include <QDialog>

#include "gui/widgets/controls.hpp"

namespace spindrift::gui {

// A modal dialog that runs no event loop of its own, and deletes itself when it closes.
class Dialog : public QDialog {
 public:
  Dialog(QWidget* parent, const QString& title, const QString& text, int width = 520);

  void add(Part part);
  // Adds the buttons and shows it. Enter in a field presses the last of them.
  void present(const QString& dismiss, std::initializer_list<Button*> actions = {});

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void fit();

  QBoxLayout* body_;
  Button* last_action_ = nullptr;
  int width_;
};

// Before whatever exposes traffic or loses something. `verb` names the deed, and Cancel has the focus.
void confirm(QWidget* parent, const QString& title, const QString& text, const QString& verb,
             const Action& action);

using PathChosen = std::function<void(const QString&)>;
void choose_file_to_open(QWidget* parent, const QString& title, const PathChosen& chosen);
void choose_file_to_save(QWidget* parent, const QString& title, const QString& name,
                         const PathChosen& chosen);

}  // namespace spindrift::gui
