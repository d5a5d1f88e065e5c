#include "gui/screens/service_dialogs.hpp"

#include <QStackedWidget>

#include "gui/model/forms.hpp"
#include "gui/widgets/qr_code.hpp"

namespace spindrift::gui {
namespace {

class PublishDialog : public Dialog {
 public:
  PublishDialog(QWidget* parent, const Desk& desk, std::vector<HostedService> existing)
      : Dialog{parent, Text::tr("Publish a service"),
               Text::tr("Visitors reach a TCP server on this machine, without learning where it is."), 560},
        desk_{desk},
        existing_{std::move(existing)} {
    public_port_->offer("80");
    add(name_);
    add(row({grown(local_port_), grown(public_port_)}, kApart));
    add(setting_row(Text::tr("Private"), note(Text::tr("Nobody gets in until you admit their key.")),
                    private_));
    add(notice_);
    if (desk.link.status().relay.on)
      add(new Notice{
          Text::tr("You run a relay here. Its public uptime can be matched with the service's, to find it."),
          Tone::kWarning});
    present(Text::tr("Cancel"),
            {new Button{Text::tr("Publish"), Look::kPrimary, Icon::kNone, [this] { publish(); }}});
  }

 private:
  void publish() {
    if (!check_all({{name_, new_name_problem(name_->text(), existing_)},
                    {local_port_, port_problem(local_port_->text())},
                    {public_port_, port_problem(public_port_->text())}}))
      return;
    send(publish_arguments(name_->text(), local_port_->text(), public_port_->text(), private_->isChecked()));
  }

  void send(const QJsonObject& arguments) {
    desk_.link.request("service_add", arguments, this, [this, arguments](const Reply& reply) {
      if (reply.result) return accept();
      if (!may_have_been_private(reply.problem)) return notice_->set(reply.problem, Tone::kBad);
      QJsonObject in_public = arguments;
      in_public["private"] = false;
      confirm(this, Text::tr("Open it to everyone?"),
              Text::tr("You have published this name before, perhaps in private. Anyone who knows the "
                       "address will get in."),
              Text::tr("Open it"), [this, in_public] { send(in_public); });
    });
  }

  const Desk& desk_;
  std::vector<HostedService> existing_;
  Field* name_ =
      new Field{Text::tr("Name"), Text::tr("For example, my-site.anon"),
                Text::tr("The first to claim a name keeps it. With no name, the address is a long key.")};
  Field* local_port_ = new Field{Text::tr("Port on this machine"), Text::tr("For example, 8080"),
                                 Text::tr("Where the server listens, on 127.0.0.1.")};
  Field* public_port_ =
      new Field{Text::tr("Port for visitors"), {}, Text::tr("80 for a web site, 22 for SSH.")};
  Switch* private_ = new Switch{Text::tr("Private"), [this](bool on) { private_->set(on); }};
  Notice* notice_ = new Notice{
      Text::tr("Every visitor seems to the server to come from this machine, so turn off what it allows only "
               "to localhost. A server that also answers on your real address can give you away."),
      Tone::kAccent};
};

class ClientsDialog : public Dialog {
 public:
  ClientsDialog(QWidget* parent, const Desk& desk, const HostedService& service)
      : Dialog{parent, Text::tr("Who may visit"), service.name, 560}, desk_{desk}, id_{service.id} {
    add(notice_);
    add(area_);
    add(row({grown(label_), grown(key_, 2)}, kApart));
    list(service);
    present(Text::tr("Done"),
            {new Button{Text::tr("Admit"), Look::kPrimary, Icon::kPlus, [this] { admit(); }}});
  }

 private:
  void list(const HostedService& service) {
    notice_->set(!service.is_private ? Text::tr("Anyone may visit. Admitting a key shuts everyone else out.")
                 : service.clients.isEmpty()
                     ? Text::tr("Nobody may visit until you admit a key.")
                     : Text::tr("Only these may visit. Make a new backup after a change."),
                 Tone::kAccent);
    remove_all(list_);
    int height = 0;
    for (const QString& label : service.clients) {
      auto* deny = new Button{Text::tr("Shut out"), Look::kQuiet, Icon::kCross, [this, label] {
                                change("service_deny", {{"service", id_}, {"label", label}});
                              }};
      list_->addWidget(boxed(row({new Glyph{Icon::kKey, Tone::kMuted}, grown(new Label{label, Type::kStrong}),
                                  deny->named(Text::tr("Shut out %1").arg(label))})));
      height = std::min(height + deny->sizeHint().height(), deny->sizeHint().height() * 11 / 2);
    }
    area_->setFixedHeight(height);
    area_->setVisible(height > 0);
  }

  void admit() {
    const QString no_key = key_->text().isEmpty() ? Text::tr("Paste the key that the visitor gave you.") : "";
    if (check_all({{label_, label_problem(label_->text())}, {key_, no_key}}))
      change("service_allow", {{"service", id_}, {"label", label_->text()}, {"key", key_->text()}});
  }

  void change(const char* command, const QJsonObject& arguments) {
    desk_.link.request(
        command, arguments, this, [this, admits = arguments.contains("key")](const Reply& reply) {
          if (!reply.result)
            return admits ? void(key_->check(reply.problem)) : notice_->set(reply.problem, Tone::kBad);
          list(read_changed_service(*reply.result));
          if (!admits) return;
          label_->editor()->clear();
          key_->editor()->clear();
        });
  }

  const Desk& desk_;
  QString id_;
  Notice* notice_ = new Notice;
  QBoxLayout* list_ = column({}, 0);
  QScrollArea* area_ = scrolling(column({list_, {}}, 0));
  Field* label_ = new Field{Text::tr("Visitor"), Text::tr("A short name"), Text::tr("Only you see this.")};
  Field* key_ = new Field{Text::tr("Their key"), "spindrift-client-1-…",
                          Text::tr("They find it under Services, “My key”.")};
};

}  // namespace

void publish_service(QWidget* parent, const Desk& desk, const std::vector<HostedService>& existing) {
  new PublishDialog{parent, desk, existing};
}

void show_address(QWidget* parent, const HostedService& service) {
  auto* dialog = new Dialog{parent, Text::tr("Scan the address"), {}, 420};
  auto* codes = new QStackedWidget;
  auto* text = new Label{service.name, Type::kCode};
  for (const QString& address : {service.name, service.key_name})
    codes->addWidget(boxed(row({{}, qr_code(address, 280), {}})));
  if (service.name != service.key_name) {
    auto* which = new Segments{Text::tr("Address"),
                               {{service.name, Text::tr("Name")}, {service.key_name, Text::tr("Key name")}}};
    which->on_pick([=](const QString& address) {
      which->set(address);
      codes->setCurrentIndex(address == service.name ? 0 : 1);
      text->set(address);
    });
    which->set(service.name);
    dialog->add(row({{}, which, {}}));
  }
  dialog->add(codes);
  dialog->add(text->centred());
  dialog->add(note(Text::tr("The key name needs no trust in the directory."))->centred());
  dialog->present(Text::tr("Done"));
}

void admit_clients(QWidget* parent, const Desk& desk, const HostedService& service) {
  new ClientsDialog{parent, desk, service};
}

void show_client_key(QWidget* parent, const Desk& desk) {
  auto* dialog = new Dialog{parent, Text::tr("My key for a private service"),
                            Text::tr("Give it to the service's owner, who can then admit you. You have a "
                                     "different key for each service.")};
  auto* name = new Field{Text::tr("The service's address"), "their-site.anon"};
  dialog->add(name);
  const Action copy = [dialog, name, &desk] {
    if (!name->check(name_problem(name->text()))) return;
    desk.link.request("client_key", {{"name", name->text()}}, dialog,
                      [dialog, name, &desk](const Reply& reply) {
                        if (!name->check(reply.problem)) return;
                        desk.copy(read_text(*reply.result, "key"));
                        dialog->accept();
                      });
  };
  dialog->present(Text::tr("Cancel"),
                  {new Button{Text::tr("Copy my key"), Look::kPrimary, Icon::kCopy, copy}});
}

}  // namespace spindrift::gui
