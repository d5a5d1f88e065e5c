#pragma once

#include <QLineEdit>
#include <QPlainTextEdit>

#include "gui/widgets/boxes.hpp"
#include "gui/widgets/label.hpp"

namespace spindrift::gui {

// Outlines an editor whose text is wrong, and tells a screen reader why. An empty problem undoes that.
void mark_wrong(QWidget* editor, const QString& problem);
QPlainTextEdit* text_box(const QString& name, bool read_only);

// A line to type in, with its title above and a hint or its problem below.
class Field : public QWidget {
 public:
  Field(const QString& title, const QString& placeholder, const QString& hint = {});

  [[nodiscard]] QLineEdit* editor() const { return editor_; }
  [[nodiscard]] QString text() const { return editor_->text().trimmed(); }
  void add_beside(QWidget* widget) { line_->addWidget(widget); }
  // Shows the daemon's value, unless the user has typed something else.
  void offer(const QString& text);
  // Returns whether there is no problem.
  bool check(const QString& problem);

 private:
  QLineEdit* editor_ = new QLineEdit;
  QBoxLayout* line_ = row({editor_});
  QString hint_;
  Label* remark_ = note(hint_);
};

// Shows each field's problem, and moves to the first that has one. Returns whether none has.
bool check_all(std::initializer_list<std::pair<Field*, QString>> problems);

}  // namespace spindrift::gui
