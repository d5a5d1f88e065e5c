#include <map>

#include "gui/model/user_files.hpp"
#include "gui/screens/service_dialogs.hpp"

namespace spindrift::gui {
namespace {

QString ports_text(const QStringList& ports) {
  constexpr qsizetype kMostShown = 6;
  if (ports.isEmpty()) return Text::tr("Ping only");
  return Text::tr("Ports: %1")
      .arg(ports.mid(0, kMostShown).join(", ").replace('=', " → ") + (ports.size() > kMostShown ? "…" : ""));
}

// Its dialogs belong to the screen, since the card goes whenever the service does.
class ServiceCard : public Card {
 public:
  ServiceCard(QWidget* screen, const Desk& desk) : Card{column({}), kApart}, screen_{screen}, desk_{desk} {
    layout()->addWidget(boxed(column(
        {row({at_top(glyph_), grown(column({row({grown(name_), state_->unbroken()}), key_name_, facts_}, 2))},
             12),
         problem_, divider(), row({copy_, qr_, clients_, backup_, {}, remove_}, 0)})));
    layout()->setContentsMargins(kApart, kApart, kApart, kNear);
  }

  void set(const HostedService& service) {
    service_ = service;
    const bool is_published = service.state == "published";
    const bool is_refused = service.state == "refused";
    const Tone tone = is_published ? Tone::kGood : is_refused ? Tone::kBad : Tone::kAccent;
    glyph_->set(is_published ? Icon::kCheck : is_refused ? Icon::kWarning : Icon::kDots, tone);
    state_->set(is_published ? Text::tr("Published")
                : is_refused ? Text::tr("Refused")
                             : Text::tr("Publishing…"),
                tone);
    name_->set(service.id);
    key_name_->set(service.key_name);
    QStringList facts{service.is_private ? Text::tr("Private, keys admitted: %1").arg(service.clients.size())
                                         : Text::tr("Public"),
                      ports_text(service.ports)};
    if (service.in_config) facts << Text::tr("Set in the config file");
    facts_->set(facts.join(" · "));
    problem_->set(as_sentence(service.detail), Tone::kBad);
    copy_->named(Text::tr("Copy the address of %1").arg(service.id));
    qr_->named(Text::tr("QR code of %1").arg(service.id));
    clients_->named(Text::tr("Visitors of %1").arg(service.id))->setEnabled(!service.in_config);
    backup_->named(Text::tr("Back up %1").arg(service.id));
    remove_->named(Text::tr("Remove %1").arg(service.id))->setEnabled(!service.in_config);
  }

 private:
  // A name that is not yet granted may be someone else's, and must not be passed on.
  [[nodiscard]] HostedService reachable() const {
    HostedService service = service_;
    if (service.state != "published") service.name = service.key_name;
    return service;
  }

  void back_up() {
    choose_file_to_save(
        screen_, Text::tr("Back up the service's secret key"), service_.id + ".backup",
        [screen = screen_, &desk = desk_, id = service_.id](const QString& path) {
          desk.order(
              "service_backup", {{"service", id}}, screen, [&desk, path](const nlohmann::json& result) {
                desk.report(write_private_file(path, read_document(result, "backup")),
                            Text::tr("Saved in %1. Keep it secret: whoever has it can pose as the service.")
                                .arg(path));
              });
        });
  }

  void remove() {
    confirm(screen_, Text::tr("Remove this service?"),
            Text::tr("%1 goes offline, and its ports and admitted keys are forgotten. Its own key stays on "
                     "this machine.")
                .arg(service_.id),
            Text::tr("Remove"), [screen = screen_, &desk = desk_, id = service_.id] {
              desk.order("service_remove", {{"service", id}}, screen);
            });
  }

  QWidget* screen_;
  const Desk& desk_;
  HostedService service_;
  Glyph* glyph_ = new Glyph{Icon::kDots, Tone::kAccent, 38};
  Label* name_ = new Label{{}, Type::kHeading};
  Label* state_ = new Label{{}, Type::kAction};
  Label* key_name_ = new Label{{}, Type::kCode, Tone::kMuted};
  Label* facts_ = note();
  Notice* problem_ = new Notice;
  Button* copy_ = new Button{Text::tr("Copy address"), Look::kQuiet, Icon::kCopy,
                             [this] { desk_.copy(reachable().name); }};
  Button* qr_ = new Button{Text::tr("QR code"), Look::kQuiet, Icon::kQr,
                           [this] { show_address(screen_, reachable()); }};
  Button* clients_ = new Button{Text::tr("Visitors"), Look::kQuiet, Icon::kKey,
                                [this] { admit_clients(screen_, desk_, service_); }};
  Button* backup_ = new Button{Text::tr("Back up"), Look::kQuiet, Icon::kSave, [this] { back_up(); }};
  Button* remove_ = new Button{Text::tr("Remove"), Look::kQuiet, Icon::kBin, [this] { remove(); }};
};

class ServicesScreen : public Screen {
 public:
  explicit ServicesScreen(const Desk& desk) : Screen{desk} {
    actions_ = boxed(
        row({new Button{Text::tr("Publish a service…"), Look::kPrimary, Icon::kPlus,
                        [this] { publish_service(this, this->desk(), services_); }},
             {},
             new Button{Text::tr("Restore a backup…"), Look::kQuiet, Icon::kFolder, [this] { restore(); }},
             new Button{Text::tr("My key…"), Look::kQuiet, Icon::kKey,
                        [this] { show_client_key(this, this->desk()); }}},
            0));
    fill({heading(
              Text::tr("Services"),
              Text::tr("Give a server on this machine a .anon address. No port is opened to the internet.")),
          actions_,
          list_,
          empty_,
          {}});
  }

  void refresh() override {
    actions_->setEnabled(link().overview().is_on);
    if (!link().overview().is_on)
      return list({}, Text::tr("Spindrift is off"),
                  Text::tr("Your services are kept, and come back when you switch it on."));
    link().poll("service_list", {}, this, [this](const Reply& reply) {
      if (!reply.result) return list({}, Text::tr("The services cannot be listed"), reply.problem);
      list(read_services(*reply.result), Text::tr("Nothing is published"),
           Text::tr("A web site, SSH or any other server takes a name and a port."));
    });
  }

 private:
  void list(std::vector<HostedService> services, const QString& empty_title, const QString& empty_text) {
    services_ = std::move(services);
    empty_->set(empty_title, empty_text);
    empty_->setVisible(services_.empty());
    list_->setVisible(!services_.empty());
    for (auto each = cards_.begin(); each != cards_.end();) {
      const bool remains = std::ranges::count(services_, each->first, &HostedService::id) > 0;
      if (!remains) delete each->second;
      each = remains ? std::next(each) : cards_.erase(each);
    }
    for (const HostedService& service : services_) {
      ServiceCard*& card = cards_[service.id];
      if (card == nullptr) list_->layout()->addWidget(card = new ServiceCard{this, desk()});
      card->set(service);
    }
  }

  void restore() {
    choose_file_to_open(this, Text::tr("Restore a service"), [this](const QString& path) {
      const FileText file = read_small_file(path);
      file.problem.isEmpty() ? desk().order("service_restore", {{"backup", file.text}}, this)
                             : desk().report(file.problem);
    });
  }

  std::vector<HostedService> services_;
  std::map<QString, ServiceCard*> cards_;
  QWidget* actions_ = nullptr;
  QWidget* list_ = boxed(column({}, kApart));
  EmptyState* empty_ = new EmptyState{Icon::kServer};
};

}  // namespace

Screen* make_services_screen(const Desk& desk) { return new ServicesScreen{desk}; }

}  // namespace spindrift::gui
