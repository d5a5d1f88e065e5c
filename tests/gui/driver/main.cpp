// The real app, with hands and eyes for tests. Its argument is the control socket. Each line of the standard
// input is a JSON array of a verb and its argument, and is answered with a line of JSON: see obey().
#include <qtestkeyboard.h>
#include <qtestmouse.h>
#include <unistd.h>

#include <QAbstractButton>
#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QSocketNotifier>
#include <iostream>

#include "gui/shell/app.hpp"

namespace {

QWidget* main_window() {
  for (QWidget* window : QApplication::topLevelWidgets()) {
    if (window->windowTitle() == "Spindrift") return window;
  }
  qFatal("no window is titled Spindrift");
}

QWidget* front() {
  QWidget* dialog = QApplication::activeModalWidget();
  return dialog != nullptr ? dialog : main_window();
}

QList<QWidget*> in_view() {
  QList<QWidget*> widgets = front()->findChildren<QWidget*>();
  widgets.removeIf([](const QWidget* each) { return !each->isVisible() || each->window() != front(); });
  return widgets;
}

bool is_control(const QWidget* widget) {
  return widget->inherits("QAbstractButton") || widget->inherits("QLineEdit") ||
         widget->inherits("QComboBox") || widget->inherits("QPlainTextEdit") ||
         (widget->focusPolicy() & Qt::TabFocus) != 0;
}

QJsonValue value_of(const QWidget* control) {
  if (const auto* button = qobject_cast<const QAbstractButton*>(control)) return button->isChecked();
  if (const auto* line = qobject_cast<const QLineEdit*>(control)) return line->text();
  if (const auto* box = qobject_cast<const QPlainTextEdit*>(control)) return box->toPlainText();
  if (const auto* list = qobject_cast<const QComboBox*>(control)) return list->currentText();
  return control->accessibleDescription();
}

QJsonObject look() {
  QJsonArray texts;
  QJsonObject controls;
  for (const QWidget* widget : in_view()) {
    if (const auto* label = qobject_cast<const QLabel*>(widget)) texts << label->text();
    if (is_control(widget) && widget->isEnabled()) controls[widget->accessibleName()] = value_of(widget);
  }
  const QWidget* focus = QApplication::focusWidget();
  return {{"title", front()->windowTitle()},
          {"active", QApplication::activeWindow() == front()},
          {"texts", texts},
          {"controls", controls},
          {"focus", focus != nullptr ? focus->accessibleName() : ""}};
}

bool click(const QString& name) {
  for (QWidget* widget : in_view()) {
    if (widget->accessibleName() != name || !is_control(widget) || !widget->isEnabled()) continue;
    for (QWidget* above = widget; above != front(); above = above->parentWidget()) {
      if (auto* area = qobject_cast<QScrollArea*>(above)) area->ensureWidgetVisible(widget);
    }
    // To the window, which finds what lies at that point as it would for a real pointer.
    QTest::mouseClick(front()->windowHandle(), Qt::LeftButton, {},
                      widget->mapTo(front(), widget->rect().center()));
    return true;
  }
  return false;
}

void press(const QString& keys) { QTest::keySequence(front()->windowHandle(), QKeySequence{keys}); }

QString flaw_in(const QWidget* widget) {
  const QWidget* parent = widget->parentWidget();
  const bool scrolls = parent->parentWidget() != nullptr && parent->parentWidget()->inherits("QScrollArea");
  if (scrolls ? widget->width() > parent->width()
              : !parent->rect().contains(widget->geometry()) && !widget->size().isEmpty())
    return "sticks out";
  for (const QWidget* other : parent->findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) {
    if (other != widget && other->isVisible() && !other->isWindow() &&
        other->geometry().intersects(widget->geometry()))
      return "overlaps another";
  }
  if (const auto* label = qobject_cast<const QLabel*>(widget)) {
    if (label->textFormat() != Qt::PlainText) return "is not plain text";
    if (label->heightForWidth(label->width()) > label->height()) return "is clipped";
  }
  if (widget->inherits("QAbstractButton") && widget->width() < widget->minimumSizeHint().width())
    return "is clipped";
  if (widget->inherits("QAbstractButton") && widget->layout() == nullptr &&
      widget->width() < widget->sizeHint().width())
    return "is clipped";
  if (!widget->toolTip().isEmpty()) return "has a tooltip, which Qt reads as markup";
  return is_control(widget) && widget->accessibleName().isEmpty() ? "has no accessible name" : "";
}

// What is wrong with the front window: its layout, its names, and what Tab fails to reach.
QJsonArray audit() {
  const QList<QWidget*> widgets = in_view();
  QJsonArray flaws;
  const auto note = [&](const QWidget* widget, const QString& flaw) {
    const QString name = widget->accessibleName() + widget->property("text").toString();
    flaws << QString{"%1 '%2' %3"}.arg(widget->metaObject()->className(), name, flaw);
  };
  for (const QWidget* widget : widgets) {
    if (const QString flaw = flaw_in(widget); !flaw.isEmpty()) note(widget, flaw);
  }
  QWidget* const before = QApplication::focusWidget();
  QList<QWidget*> reached;
  do {
    reached << QApplication::focusWidget();
    QTest::simulateEvent(reached.back() != nullptr ? reached.back() : front(), true, Qt::Key_Tab, {}, {},
                         false);
  } while (reached.indexOf(QApplication::focusWidget()) < 0);
  if (before != nullptr) before->setFocus();
  for (QWidget* widget : widgets) {
    if (is_control(widget) && widget->isEnabled() && !reached.contains(widget))
      note(widget, "is not reached by Tab");
  }
  return flaws;
}

QJsonValue obey(const QString& verb, const QString& argument) {
  // There is no window manager to do this.
  if (QApplication::activeWindow() != front()) front()->activateWindow();
  // Lets layouts settle.
  for (int round = 0; round < 8; ++round) QCoreApplication::sendPostedEvents();
  if (verb == "look") return look();
  if (verb == "click") return click(argument);
  if (verb == "audit") return audit();
  if (verb == "picture") return front()->grab().save(argument, nullptr, 80);
  if (verb == "clipboard") return QGuiApplication::clipboard()->text();
  if (verb == "press") {
    press(argument);
  } else if (verb == "type") {
    for (const char letter : argument.toStdString()) QTest::keyClick(front()->windowHandle(), letter);
  } else if (verb == "paste") {
    QGuiApplication::clipboard()->setText(argument);
    press("Ctrl+V");
  } else if (verb == "size") {
    main_window()->resize(argument.section('x', 0, 0).toInt(), argument.section('x', 1).toInt());
  } else {
    qFatal("unknown verb");
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const QApplication application{argc, argv};
  QSocketNotifier input{STDIN_FILENO, QSocketNotifier::Read};
  QObject::connect(&input, &QSocketNotifier::activated, [&input] {
    std::string line;
    input.setEnabled(false);
    if (!std::getline(std::cin, line)) return QCoreApplication::exit();
    const QJsonArray order = QJsonDocument::fromJson(line.c_str()).array();
    const QJsonArray answer{obey(order[0].toString(), order[1].toString())};
    std::cout << QJsonDocument{answer}.toJson(QJsonDocument::Compact).constData() << '\n' << std::flush;
    input.setEnabled(true);
  });
  std::quick_exit(spindrift::gui::run_app({QCoreApplication::arguments().value(1)}));
}
