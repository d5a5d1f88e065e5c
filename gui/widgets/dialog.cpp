#include "gui/widgets/dialog.hpp"

#include <QFileDialog>
#include <QKeyEvent>
#include <QLineEdit>

namespace spindrift::gui {
namespace {

QFileDialog* file_dialog(QWidget* parent, const QString& title, const PathChosen& chosen) {
  auto* dialog = new QFileDialog{parent->window(), title, QDir::homePath()};
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->resize(780, 480);
  QObject::connect(dialog, &QFileDialog::fileSelected, parent, chosen);
  return dialog;
}

}  // namespace

Dialog::Dialog(QWidget* parent, const QString& title, const QString& text, int width)
    : QDialog{parent->window()},
      body_{column({column({new Label{title, Type::kTitle}, new Label{text, Type::kBody, Tone::kMuted}})},
                   kApart)},
      width_{width} {
  setWindowTitle(title);
  setAttribute(Qt::WA_DeleteOnClose);
  body_->setContentsMargins(kMargin, kMargin - kTight, kMargin, kMargin - kNear);
  body_->setSizeConstraint(QLayout::SetNoConstraint);
  setLayout(body_);
}

void Dialog::add(Part part) { body_->addLayout(column({part})); }

void Dialog::present(const QString& dismiss, std::initializer_list<Button*> actions) {
  auto* way_out = new Button{dismiss, Look::kPlain, Icon::kNone, [this] { reject(); }};
  QBoxLayout* buttons = row({{}, way_out}, 2);
  for (Button* action : actions) buttons->addWidget(last_action_ = action);
  add(buttons);
  fit();
  open();
  auto* field = findChild<QLineEdit*>();
  field != nullptr && field->isVisible() ? field->setFocus() : way_out->setFocus();
}

void Dialog::fit() { setFixedSize(width_, body_->totalHeightForWidth(width_)); }

bool Dialog::event(QEvent* event) {
  if (event->type() == QEvent::LayoutRequest) fit();
  return QDialog::event(event);
}

void Dialog::keyPressEvent(QKeyEvent* event) {
  const bool is_enter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  if (is_enter && last_action_ != nullptr && qobject_cast<QLineEdit*>(focusWidget()) != nullptr)
    return last_action_->click();
  QDialog::keyPressEvent(event);
}

void confirm(QWidget* parent, const QString& title, const QString& text, const QString& verb,
             const Action& action) {
  auto* dialog = new Dialog{parent, title, text, 480};
  dialog->present(Text::tr("Cancel"), {new Button{verb, Look::kDanger, Icon::kNone, [dialog, action] {
                                                    dialog->accept();
                                                    action();
                                                  }}});
}

void choose_file_to_open(QWidget* parent, const QString& title, const PathChosen& chosen) {
  QFileDialog* dialog = file_dialog(parent, title, chosen);
  dialog->setFileMode(QFileDialog::ExistingFile);
  dialog->open();
}

void choose_file_to_save(QWidget* parent, const QString& title, const QString& name,
                         const PathChosen& chosen) {
  QFileDialog* dialog = file_dialog(parent, title, chosen);
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->selectFile(name);
  dialog->open();
}

}  // namespace spindrift::gui
