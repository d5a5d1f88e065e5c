#include "gui/widgets/field.hpp"

#include <QStyle>

namespace spindrift::gui {

void mark_wrong(QWidget* editor, const QString& problem) {
  editor->setAccessibleDescription(problem);
  editor->setProperty("wrong", !problem.isEmpty());
  editor->style()->unpolish(editor);
  editor->style()->polish(editor);
  editor->update();
}

QPlainTextEdit* text_box(const QString& name, bool read_only) {
  auto* box = new QPlainTextEdit;
  box->setAccessibleName(name);
  box->setFont(font_of(Type::kCode));
  box->setTabChangesFocus(true);
  box->setReadOnly(read_only);
  if (read_only) box->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
  return box;
}

Field::Field(const QString& title, const QString& placeholder, const QString& hint) : hint_{hint} {
  editor_->setAccessibleName(title);
  // As tall with a button beside it as without, so that fields in a row line up.
  line_->addStrut(font_of(Type::kStrong).pixelSize() + 28);
  editor_->setPlaceholderText(placeholder);
  connect(editor_, &QLineEdit::textEdited, this, [this] { check({}); });
  setLayout(column({new Label{title, Type::kAction}, line_, remark_, {}}, 2));
}

void Field::offer(const QString& text) {
  if (!editor_->isModified() && editor_->text() != text) editor_->setText(text);
}

bool Field::check(const QString& problem) {
  remark_->set(problem.isEmpty() ? hint_ : problem, problem.isEmpty() ? Tone::kMuted : Tone::kBad);
  mark_wrong(editor_, problem);
  return problem.isEmpty();
}

bool check_all(std::initializer_list<std::pair<Field*, QString>> problems) {
  bool all_good = true;
  for (const auto& [field, problem] : problems) {
    if (!field->check(problem) && std::exchange(all_good, false)) field->editor()->setFocus();
  }
  return all_good;
}

}  // namespace spindrift::gui
