#include <QPainterPath>
#include <array>

#include "gui/screens/exit_dialog.hpp"
#include "gui/widgets/rate_graph.hpp"

namespace spindrift::gui {
namespace {

// A sea in the colour of the state.
void paint_sea(QPainter& painter, const QRectF& box, Tone tone) {
  QLinearGradient sky{box.topLeft(), box.bottomRight()};
  sky.setColorAt(0, washed(colours().card, tone, 1.8));
  sky.setColorAt(1, washed(colours().card, tone, 0.4));
  paint_panel(painter, box, kCardRadius, sky, washed(colours().line, tone, 4));
  QPainterPath inside;
  inside.addRoundedRect(box.adjusted(1, 1, -1, -1), kCardRadius, kCardRadius);
  painter.setClipPath(inside);
  const double width = box.width();
  for (const double crest : {0.0, 26.0, 52.0}) {
    QPainterPath wave{{0, 170 + crest}};
    wave.cubicTo(0.45 * width, 190 + crest, 0.62 * width + 2 * crest, crest, width, 14 + 1.3 * crest);
    wave.lineTo(width, 1000);
    wave.lineTo(0, 1000);
    painter.fillPath(wave, faded(washed(colours().card, tone, 7), 0.1));
  }
}

// One named step of connecting, under its part of a progress bar.
class ConnectingStep : public Canvas {
 public:
  ConnectingStep() : Canvas{[this](QPainter& painter, const QRectF& box) { paint(painter, box); }} {
    setLayout(row({glyph_, grown(name_)}, 6));
    layout()->setContentsMargins(0, 12, 0, 0);
  }

  // `ahead` is negative once it is done, and 0 while it is under way.
  void set(const QString& name, int ahead) {
    const Tone tone = ahead < 0 ? Tone::kGood : ahead == 0 ? Tone::kAccent : Tone::kMuted;
    if (std::exchange(tone_, tone) != tone) update();
    glyph_->set(ahead < 0 ? Icon::kCheck : ahead == 0 ? Icon::kDots : Icon::kDash, tone);
    name_->set(name, tone);
    name_->setAccessibleDescription(ahead < 0 ? Text::tr("done") : ahead == 0 ? Text::tr("under way") : "");
    setVisible(!name.isEmpty());
  }

 private:
  void paint(QPainter& painter, const QRectF& box) const {
    const QColor colour = faded(colour_of(tone_), tone_ == Tone::kMuted ? 0.3 : 1);
    paint_panel(painter, {0, 0, box.width(), 6}, 2.5, colour, Qt::transparent);
  }

  Tone tone_ = Tone::kMuted;
  Glyph* glyph_ = new Glyph{Icon::kDash, Tone::kMuted};
  Label* name_ = new Label{{}, Type::kAction};
};

class HomeScreen : public Screen {
 public:
  HomeScreen(const Desk& desk, RateGraph* graph) : Screen{desk} {
    for (ConnectingStep*& step : steps_) step = new ConnectingStep;
    progress_ = boxed(row({grown(steps_[0]), grown(steps_[1]), grown(steps_[2]), grown(steps_[3])}, 6));
    hero_->setLayout(column({row({emblem_, captioned(title_, detail_), lift_, switch_}, kPadding), progress_,
                             row({grown(anon_), grown(other_)}, 12)},
                            kPadding));
    hero_->layout()->setContentsMargins(kPadding, kPadding + kTight, kPadding, kPadding);
    auto* change = new Button{Text::tr("Change…"), Look::kPlain, Icon::kNone,
                              [this] { choose_exit(this, this->desk()); }};
    auto* exit = new Card{row({new Glyph{Icon::kGlobe, Tone::kAccent, 38}, captioned(exit_, exit_note_),
                               change->named(Text::tr("Change the exit"))},
                              12),
                          kApart};
    auto* identity = new Card{
        row({captioned(new Label{Text::tr("Start afresh"), Type::kStrong}, identity_note_), identity_}),
        kApart};
    fill({hero_, row({grown(exit), grown(identity)}, kApart), warnings_box_, grown(graph)});
  }

  void refresh() override {
    const Overview& overview = link().overview();
    if (std::exchange(tone_, overview.tone()) != overview.tone()) hero_->update();
    emblem_->set(icon_of(overview.phase), tone_);
    title_->set(overview.title);
    detail_->set(overview.detail);
    progress_->setVisible(!overview.steps.isEmpty());
    for (int step = 0; step < std::ssize(steps_); ++step)
      steps_.at(step)->set(overview.steps.value(step), step - overview.steps_done);
    switch_->set(overview.is_on, tone_);
    switch_->setAccessibleDescription(overview.title + ". " + overview.verdict());
    lift_->setVisible(!overview.is_on && overview.phase == Phase::kBlocked);
    anon_->set(overview.anon);
    other_->set(overview.other);
    show_exit(link().status().exit);
    show_identity(overview.is_on, link().status().identity_wait_s);
    show_warnings(link().status());
  }

 private:
  void show_exit(const Status::Exit& exit) {
    if (exit.choice == "off") {
      exit_->set(Text::tr("No exit"));
      return exit_note_->set(Text::tr("Choose one to hide ordinary traffic."));
    }
    exit_->set(exit.choice == "auto" ? Text::tr("Exit: automatic") : Text::tr("Exit: %1").arg(exit.choice));
    exit_note_->set(exit.state == "working"      ? exit.name + " · " + exit.address
                    : exit.state == "off"        ? Text::tr("Used once you connect.")
                    : exit.state == "connecting" ? Text::tr("Not working yet.")
                                                 : Text::tr("Not working."));
  }

  void show_identity(bool is_on, int wait_s) {
    identity_->setEnabled(is_on && wait_s == 0);
    identity_note_->set(wait_s > 0 ? Text::tr("Possible again in %1 s.").arg(wait_s)
                                   : Text::tr("Ends sessions, but not cookies or logins."));
  }

  void show_warnings(const Status& status) {
    QStringList warnings = status.warnings;
    if (status.version != SPINDRIFT_VERSION) {
      warnings << Text::tr("The daemon is release %1, and this app %2. Restart both after an upgrade.")
                      .arg(status.version, SPINDRIFT_VERSION);
    }
    warnings_box_->setVisible(!warnings.isEmpty());
    if (std::exchange(warnings_, warnings) == warnings) return;
    remove_all(warnings_box_->layout());
    for (const QString& warning : warnings) warnings_box_->layout()->addWidget(new Notice{warning});
  }

  void new_identity() {
    desk().order("new_identity", {}, this, [this](const nlohmann::json& result) {
      desk().report({},
                    Text::tr("You have a new identity. Sessions ended: %1. Your guards and services stay.")
                        .arg(read_count(result, "sessions_closed")));
    });
  }

  Tone tone_ = Tone::kMuted;
  QStringList warnings_;
  Canvas* hero_ =
      new Canvas{[this](QPainter& painter, const QRectF& box) { paint_sea(painter, box, tone_); }};
  Glyph* emblem_ = new Glyph{Icon::kPower, Tone::kMuted, 72};
  Label* title_ = new Label{{}, Type::kDisplay};
  Label* detail_ = new Label{{}, Type::kBody, Tone::kMuted};
  std::array<ConnectingStep*, 4> steps_{};
  QWidget* progress_ = nullptr;
  Button* lift_ = new Button{Text::tr("Lift the block…"), Look::kPlain, Icon::kNone,
                             [this] { lift_block(this, desk()); }};
  Switch* switch_ =
      new Switch{Text::tr("Connection"), [this](bool on) { switch_tunnel(this, desk(), on); }, 46};
  LaneTile* anon_ = new LaneTile{Text::tr(".anon sites and services")};
  LaneTile* other_ = new LaneTile{Text::tr("Ordinary traffic")};
  Label* exit_ = new Label{{}, Type::kStrong};
  Label* exit_note_ = note();
  Label* identity_note_ = note();
  Button* identity_ =
      new Button{Text::tr("New identity"), Look::kPlain, Icon::kRenew, [this] { new_identity(); }};
  QWidget* warnings_box_ = boxed(column({}));
};

}  // namespace

Screen* make_home_screen(const Desk& desk) {
  auto* graph = new RateGraph;
  // Unlike the rest, it must keep up while it is out of view.
  desk.link.watch(graph, [graph, &desk] { graph->add(desk.link.status()); });
  return new HomeScreen{desk, graph};
}

}  // namespace spindrift::gui
