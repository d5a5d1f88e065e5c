#include "gui/model/user_files.hpp"
#include "gui/screens/screen.hpp"

namespace spindrift::gui {
namespace {

QWidget* settings_group(const QString& title, std::initializer_list<Part> rows) {
  QBoxLayout* list = column({}, 12);
  for (const Part& each : rows) {
    if (list->count() > 0) list->addWidget(divider());
    list->addLayout(column({each}));
  }
  return boxed(column({caption(title), new Card{list}}, 6));
}

QString profile_cost(const QString& profile) {
  const QString cost =
      profile == "fast" ? Text::tr("Two relays on your side: quicker, but the outer ones learn your guards.")
      : profile == "strict"
          ? Text::tr(
                "Three or four relays on your side, and fresh keys for every cell: slower, and more work for "
                "the relays.")
          : Text::tr("Three relays on your side. Each can tell which cells belong together.");
  return cost + ' ' + Text::tr("A change ends open connections.");
}

class SettingsScreen : public Screen {
 public:
  SettingsScreen(const Desk& desk, QStringList login_command)
      : Screen{desk}, login_command_{std::move(login_command)} {
    daemons_ = boxed(column({protection_group(), connection_group()}, kPadding));
    daemons_->setEnabled(false);
    fill({heading(Text::tr("Settings"), Text::tr("Changes take effect at once, and outlast a restart.")),
          unavailable_,
          daemons_,
          app_group(),
          {}});
  }

  void refresh() override {
    const Status& status = link().status();
    const bool is_fault = link().overview().is_fault();
    unavailable_->set(
        is_fault ? Text::tr("The daemon's settings come back when the daemon does. Home has the fix.") : "",
        Tone::kWarning);
    daemons_->setVisible(!is_fault);
    network_->set(status.can_leave
                      ? Text::tr("You are in “%1”. Leaving takes your services offline, and keeps your keys.")
                            .arg(status.network)
                  : status.network.isEmpty()
                      ? Text::tr("You have not joined one.")
                      : Text::tr("You are in “%1”, which the config file names.").arg(status.network));
    leave_->setEnabled(status.can_leave);
    login_->set(starts_at_login());
    if (is_fault) return;
    link().poll("get", {}, this, [this](const Reply& reply) {
      daemons_->setEnabled(reply.result != nullptr);
      if (reply.result) show_values(read_settings(*reply.result));
    });
  }

 private:
  QWidget* protection_group() {
    profile_->on_pick([this](const QString& value) { set("profile", value); });
    return settings_group(
        Text::tr("Protection"),
        {setting_row(Text::tr("Profile"), profile_cost_, profile_),
         setting_row(Text::tr("Exit for all programs"),
                     note(Text::tr("Applies once you choose an exit. Without this, only the proxy uses it, "
                                   "and the rest is NOT hidden.")),
                     exit_for_),
         setting_row(Text::tr("Lockdown"),
                     note(Text::tr(
                         "Blocks ordinary traffic whenever no exit carries it, even while Spindrift is off. "
                         "That cuts SSH sessions to this machine too.")),
                     lockdown_),
         setting_row(
             Text::tr("Local network"),
             note(Text::tr(
                 "Lets printers and other devices nearby past the kill switch. They see your own address.")),
             lan_),
         typed(bypass_, "bypass", "none")});
  }

  QWidget* connection_group() {
    log_level_->on_pick([this](const QString& value) { set("log_level", value); });
    return settings_group(
        Text::tr("Connection"),
        {typed(proxy_, "proxy", "off"),
         setting_row(
             Text::tr("Log"),
             note(Text::tr("More detail helps to find faults, and records more about when you were active.")),
             log_level_),
         setting_row(Text::tr("Network"), network_, leave_)});
  }

  QWidget* app_group() {
    theme_->set(preference("theme", "system"));
    theme_->on_pick([this](const QString& value) {
      apply_theme(value);
      theme_->set(value);
      desk().report(set_preference("theme", value));
    });
    notifications_->set(preference("notifications", "true") == "true");
    return settings_group(
        Text::tr("This app"),
        {setting_row(Text::tr("Theme"), note(Text::tr("Changes only how this window looks.")), theme_),
         setting_row(
             Text::tr("Notifications"),
             note(Text::tr("Tell you when protection changes. Anyone who sees your screen can read them.")),
             notifications_),
         setting_row(Text::tr("Start at login"),
                     note(Text::tr(
                         "Keeps the state in view, for a little memory. The tunnel does not need this app.")),
                     login_)});
  }

  Part typed(Field* field, const char* key, const char* when_empty) {
    const Action save = [this, field, key, when_empty] {
      const QString value = field->text().isEmpty() ? when_empty : field->text();
      link().request("set", {{"key", key}, {"value", value}}, this, [this, field, key](const Reply& reply) {
        const QString prefix = QString{key} + ": ";
        if (!field->check(reply.problem.startsWith(prefix) ? as_sentence(reply.problem.mid(prefix.size()))
                                                           : reply.problem))
          return;
        field->editor()->setModified(false);
        desk().report({}, Text::tr("Saved."));
      });
    };
    connect(field->editor(), &QLineEdit::returnPressed, this, save);
    auto* button = new Button{Text::tr("Save"), Look::kPlain, Icon::kNone, save};
    field->add_beside(button->named(Text::tr("Save: %1").arg(field->editor()->accessibleName())));
    return field;
  }

  void show_values(const QMap<QString, QString>& values) {
    profile_->set(values["profile"]);
    profile_cost_->set(profile_cost(values["profile"]));
    // With no interface, only the proxy can use an exit.
    const bool reaches_all = link().status().has_interface || link().status().state != "connected";
    exit_for_->set(reaches_all && values["exit_for"] == "all");
    exit_for_->setEnabled(reaches_all);
    lockdown_->set(values["lockdown"] == "true");
    lan_->set(values["lan"] == "true");
    log_level_->set(values["log_level"]);
    bypass_->offer(values["bypass"] == "none" ? "" : values["bypass"]);
    proxy_->offer(values["proxy"] == "off" ? "" : values["proxy"]);
  }

  void set(const char* key, const QString& value) {
    desk().order("set", {{"key", key}, {"value", value}}, this);
  }

  void set_with_care(const char* key, const QString& value, bool exposes) {
    if (!exposes) return set(key, value);
    confirm(this, Text::tr("Let ordinary traffic out?"),
            Text::tr("The kill switch is lifted. Programs will reach the internet directly, and sites will "
                     "see your own address."),
            Text::tr("Let it out"), [this, key, value] { set(key, value); });
  }

  void set_exit_for_all(bool on) {
    const Status& status = link().status();
    set_with_care("exit_for", on ? "all" : "proxy", !on && status.kill_switch && !status.lockdown);
  }

  void set_lockdown(bool on) {
    const bool exit_holds =
        link().overview().is_on && link().status().exit.choice != "off" && exit_for_->isChecked();
    set_with_care("lockdown", on ? "true" : "false", !on && !exit_holds);
  }

  void leave() {
    confirm(this, Text::tr("Leave this network?"),
            (link().status().kill_switch
                 ? Text::tr("Spindrift disconnects, and ordinary traffic stays blocked.")
                 : Text::tr("Spindrift disconnects, and ordinary traffic is NOT hidden.")) +
                ' ' +
                Text::tr("Your services and relay would start in the next network under the same keys, which "
                         "links the two."),
            Text::tr("Leave"), [this] { desk().order("leave", {}, this); });
  }

  void set_notifications(bool on) {
    notifications_->set(on);
    desk().report(set_preference("notifications", on ? "true" : "false"));
  }

  void set_login(bool on) {
    desk().report(set_start_at_login(on, login_command_));
    login_->set(starts_at_login());
  }

  QStringList login_command_;
  QWidget* daemons_ = nullptr;
  Notice* unavailable_ = new Notice;
  Label* profile_cost_ = note(profile_cost({}));
  Segments* profile_ = new Segments{
      Text::tr("Profile"),
      {{"fast", Text::tr("Fast")}, {"balanced", Text::tr("Balanced")}, {"strict", Text::tr("Strict")}}};
  Switch* exit_for_ =
      new Switch{Text::tr("Exit for all programs"), [this](bool on) { set_exit_for_all(on); }};
  Switch* lockdown_ = new Switch{Text::tr("Lockdown"), [this](bool on) { set_lockdown(on); }};
  Switch* lan_ =
      new Switch{Text::tr("Local network"), [this](bool on) { set("lan", on ? "true" : "false"); }};
  Field* bypass_ = new Field{Text::tr("Bypass list"), Text::tr("None. For example: 10.20.0.0/16, 192.0.2.7"),
                             Text::tr("These addresses are reached without the exit, and see your own.")};
  Field* proxy_ = new Field{Text::tr("Proxy"), Text::tr("Off. For example: 127.0.0.1:7338"),
                            Text::tr("Takes SOCKS5 and HTTP. Every user of this machine can use it.")};
  Segments* log_level_ = new Segments{Text::tr("Log"),
                                      {{"error", Text::tr("Errors")},
                                       {"warning", Text::tr("Warnings")},
                                       {"info", Text::tr("Usual")},
                                       {"debug", Text::tr("All")}}};
  Label* network_ = note();
  Button* leave_ = new Button{Text::tr("Leave…"), Look::kPlain, Icon::kNone, [this] { leave(); }};
  Segments* theme_ = new Segments{
      Text::tr("Theme"),
      {{"system", Text::tr("System")}, {"light", Text::tr("Light")}, {"dark", Text::tr("Dark")}}};
  Switch* notifications_ = new Switch{Text::tr("Notifications"), [this](bool on) { set_notifications(on); }};
  Switch* login_ = new Switch{Text::tr("Start at login"), [this](bool on) { set_login(on); }};
};

}  // namespace

Screen* make_settings_screen(const Desk& desk, const QStringList& login_command) {
  return new SettingsScreen{desk, login_command};
}

}  // namespace spindrift::gui
