#include "gui/screens/screen.hpp"

namespace spindrift::gui {
namespace {

// In place of the other screens while the daemon is missing, silent, refusing or mismatched.
class TroubleScreen : public Screen {
 public:
  explicit TroubleScreen(const Desk& desk) : Screen{desk} {
    auto* copy = new Button{Text::tr("Copy"), Look::kQuiet, Icon::kCopy,
                            [this] { this->desk().copy(command_->text()); }};
    fix_ = new Card{row({grown(command_), copy->named(Text::tr("Copy the command"))}), kNear};
    fix_->layout()->setContentsMargins(kPadding, kNear, kNear, kNear);
    QBoxLayout* middle = column(
        {row({{}, emblem_, {}}), title_->centred(), detail_->centred(), fix_, traffic_, retrying_->centred()},
        kApart);
    fill({{}, row({{}, grown(middle, 12), {}}), {}});
  }

  void refresh() override {
    const Overview& overview = link().overview();
    const bool is_known = overview.phase != Phase::kLooking;
    emblem_->set(icon_of(overview.phase), overview.tone());
    title_->set(overview.title);
    detail_->set(overview.detail);
    command_->set(overview.command);
    fix_->setVisible(is_known);
    traffic_->set(overview.other);
    traffic_->setVisible(is_known);
    retrying_->set(is_known ? Text::tr("The app keeps trying, and carries on by itself.") : "");
  }

 private:
  Glyph* emblem_ = new Glyph{Icon::kDots, Tone::kMuted, 84};
  Label* title_ = new Label{{}, Type::kDisplay};
  Label* detail_ = new Label{{}, Type::kBody, Tone::kMuted};
  Label* command_ = new Label{{}, Type::kCode};
  Card* fix_ = nullptr;
  LaneTile* traffic_ = new LaneTile{Text::tr("Your traffic")};
  Label* retrying_ = note();
};

}  // namespace

Screen* make_trouble_screen(const Desk& desk) { return new TroubleScreen{desk}; }

}  // namespace spindrift::gui
