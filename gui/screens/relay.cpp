#include <QLocale>

#include "gui/model/forms.hpp"
#include "gui/screens/screen.hpp"

namespace spindrift::gui {
namespace {

class RelayScreen : public Screen {
 public:
  explicit RelayScreen(const Desk& desk) : Screen{desk} {
    meter_->setFixedHeight(kNear);
    for (const Field* field : {bandwidth_, quota_})
      connect(field->editor(), &QLineEdit::returnPressed, this, [this] { send(switch_->isChecked()); });
    auto* apply = new Button{Text::tr("Apply limits"), Look::kPlain, Icon::kNone,
                             [this] { send(switch_->isChecked()); }};
    quota_->add_beside(apply);
    const auto figure = [](const QString& name, Label* value) {
      return grown(column({caption(name), value}, 0));
    };
    state_ = new Card{row({glyph_, captioned(title_, detail_), switch_}, kPadding)};
    carried_ = new Card{column({new Label{Text::tr("Carried since it started"), Type::kStrong},
                                row({figure(Text::tr("Sent"), sent_), figure(Text::tr("Received"), received_),
                                     figure(Text::tr("Cells passed on"), cells_)}),
                                meter_, quota_note_},
                               10)};
    fill({heading(
              Text::tr("Relay"),
              Text::tr("Pass on other people's cells. You cannot read them, and you are never their exit.")),
          state_,
          cost_,
          new Card{row({grown(bandwidth_, 2), grown(quota_, 3)}, kApart)},
          carried_,
          {}});
  }

  void refresh() override {
    const Status& status = link().status();
    switch_->set(status.relay.on);
    bandwidth_->offer(limit_text(status.relay.bandwidth_mbit));
    quota_->offer(limit_text(status.relay.quota_gigabytes));
    cost_->set(
        status.hosts_services
            ? Text::tr(
                  "You host a service here. A relay's address and uptime are public, and can be matched with "
                  "the service's to find it. Run the relay on another machine.")
            : Text::tr("A relay's address and uptime are public. That can give away a service hosted here. "
                       "Others must be able to reach its UDP port, %1.")
                  .arg(status.relay.port),
        status.hosts_services ? Tone::kWarning : Tone::kAccent);
    if (!status.relay.on || !link().overview().is_on) return show_idle(status.relay.on);
    link().poll("relay_status", {}, this, [this](const Reply& reply) {
      if (!link().status().relay.on) return;
      carried_->setVisible(reply.result != nullptr);
      if (!reply.result)
        return show_state(Icon::kWarning, Tone::kBad, Text::tr("The relay did not start"),
                          Text::tr("Home says why."));
      const RelayReport report = read_relay(*reply.result);
      show_reach(report);
      show_carried(report);
    });
  }

 private:
  void show_state(Icon icon, Tone tone, const QString& title, const QString& detail) {
    state_->tint(tone == Tone::kMuted ? Tone::kPlain : tone);
    glyph_->set(icon, tone);
    title_->set(title);
    detail_->set(detail);
  }

  void show_idle(bool is_wanted) {
    carried_->hide();
    if (is_wanted)
      return show_state(Icon::kDots, Tone::kMuted, Text::tr("Waiting"),
                        Text::tr("The relay starts when you switch Spindrift on."));
    show_state(
        Icon::kRelay, Tone::kMuted, Text::tr("Volunteer as a relay"),
        Text::tr("More relays hide everyone better, and your own cells mix with those that you pass on."));
  }

  void show_reach(const RelayReport& report) {
    const QString why = as_sentence(report.detail);
    if (report.state == "listed") {
      show_state(Icon::kCheck, Tone::kGood, Text::tr("Reachable, and listed"),
                 Text::tr("The directory lists you at %1.").arg(report.addresses.join(", ")));
    } else if (report.state == "registering") {
      show_state(Icon::kDots, Tone::kWarning, Text::tr("Not listed yet"),
                 why.isEmpty() ? Text::tr("The directory is testing whether it can reach you.") : why);
    } else {
      show_state(Icon::kDash, Tone::kWarning,
                 report.state == "leaving" ? Text::tr("Leaving") : Text::tr("Withdrawn"), why);
    }
  }

  void show_carried(const RelayReport& report) {
    sent_->set(size_text(report.bytes_sent));
    received_->set(size_text(report.bytes_received));
    cells_->set(QLocale{}.toString(static_cast<qulonglong>(report.cells_forwarded)));
    const bool has_quota = report.quota_bytes > 0;
    quota_used_ = has_quota ? std::min(1.0, report.quota_used / report.quota_bytes) : 0;
    meter_->setVisible(has_quota);
    meter_->update();
    QString text = Text::tr("%1 of this month's %2 is used.")
                       .arg(size_text(report.quota_used), size_text(report.quota_bytes));
    if (!report.quota_resets.isEmpty())
      text += ' ' + Text::tr("The count starts again on %1.").arg(report.quota_resets);
    quota_note_->set(has_quota ? text : "");
  }

  void paint_meter(QPainter& painter, QRectF box) const {
    paint_panel(painter, box, kTight, colours().raised, colours().line);
    box.setWidth(std::max(box.height(), box.width() * quota_used_));
    const QColor colour = quota_used_ < 0.9 ? colours().accent : colours().warning;
    paint_panel(painter, box, kTight, colour, colour);
  }

  void send(bool on) {
    const Limit bandwidth = read_bandwidth(bandwidth_->text());
    const Limit quota = read_quota(quota_->text());
    if (!check_all({{bandwidth_, bandwidth.problem}, {quota_, quota.problem}})) return;
    desk().order("relay_switch", {{"on", on}, {"bandwidth", bandwidth.value}, {"quota", quota.value}}, this,
                 [this, only_limits = on == switch_->isChecked()](const nlohmann::json&) {
                   for (const Field* field : {bandwidth_, quota_}) field->editor()->setModified(false);
                   if (only_limits) desk().report({}, Text::tr("The limits are saved."));
                 });
  }

  // A slip in a limit must not keep anyone from stopping.
  void turn(bool on) { on ? send(true) : desk().order("relay_switch", {{"on", false}}, this); }

  double quota_used_ = 0;
  Card* state_ = nullptr;
  Card* carried_ = nullptr;
  Glyph* glyph_ = new Glyph{Icon::kRelay, Tone::kMuted, 56};
  Label* title_ = new Label{{}, Type::kHeading};
  Label* detail_ = note();
  Switch* switch_ = new Switch{Text::tr("Volunteer as a relay"), [this](bool on) { turn(on); }, 36};
  Notice* cost_ = new Notice;
  Field* bandwidth_ = new Field{Text::tr("Bandwidth cap, in Mbit/s"), Text::tr("No cap"),
                                Text::tr("The most that the relay sends.")};
  Field* quota_ = new Field{Text::tr("Monthly quota, in GB"), Text::tr("No quota"),
                            Text::tr("Sent and received together.")};
  Label* sent_ = new Label{{}, Type::kTitle};
  Label* received_ = new Label{{}, Type::kTitle};
  Label* cells_ = new Label{{}, Type::kTitle};
  Canvas* meter_ = new Canvas{[this](QPainter& painter, const QRectF& box) { paint_meter(painter, box); }};
  Label* quota_note_ = note();
};

}  // namespace

Screen* make_relay_screen(const Desk& desk) { return new RelayScreen{desk}; }

}  // namespace spindrift::gui
