#include "gui/screens/screen.hpp"

#include <QClipboard>
#include <QGuiApplication>

namespace spindrift::gui {

void Desk::order(const char* command, const QJsonObject& arguments, QObject* asker,
                 const std::function<void(const nlohmann::json&)>& done) const {
  report({});
  link.request(command, arguments, asker, [this, done](const Reply& reply) {
    if (!reply.result) return report(reply.problem);
    if (done) done(*reply.result);
  });
}

void Desk::report(const QString& problem, const QString& success) const {
  say(problem.isEmpty() ? success : problem, problem.isEmpty() ? Tone::kGood : Tone::kBad);
}

void Desk::copy(const QString& text) const {
  QGuiApplication::clipboard()->setText(text);
  say(Text::tr("Copied %1").arg(text), Tone::kGood);
}

void Screen::fill(std::initializer_list<Part> parts) {
  content_ = column(parts, kApart);
  setLayout(column({scrolling(content_)}));
}

void Screen::resizeEvent(QResizeEvent* /*event*/) {
  constexpr int kWidestContent = 1000;
  const int side = std::max(kMargin, (width() - kWidestContent) / 2);
  content_->setContentsMargins(side, kMargin - kTight, side, kMargin - kTight);
}

Part heading(const QString& title, const QString& text) {
  return column({new Label{title, Type::kTitle}, note(text)}, 2);
}

void lift_block(QWidget* parent, const Desk& desk) {
  confirm(parent, Text::tr("Lift the block?"),
          Text::tr("Programs will reach the internet directly, and sites will see your own address."),
          Text::tr("Lift it and stop hiding"), [parent, &desk] {
            if (desk.link.status().lockdown)
              desk.order("set", {{"key", "lockdown"}, {"value", "false"}}, parent);
            desk.order("down", {}, parent);
          });
}

void switch_tunnel(QWidget* parent, const Desk& desk, bool on) {
  const Action order = [parent, &desk, on] { desk.order(on ? "up" : "down", {}, parent); };
  const Status& status = desk.link.status();
  if (on || !status.kill_switch || status.lockdown) return order();
  confirm(
      parent, Text::tr("Disconnect, and stop hiding?"),
      Text::tr("The kill switch is lifted. Programs that are running will reach the internet directly, and "
               "sites will see your own address."),
      Text::tr("Disconnect"), order);
}

}  // namespace spindrift::gui
