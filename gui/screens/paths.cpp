#include <QApplication>

#include "gui/screens/screen.hpp"
#include "gui/widgets/path_picture.hpp"

namespace spindrift::gui {
namespace {

constexpr int kMostTreesListed = 40;

QString description_of(const PathNode& node) {
  const PathHop& hop = node.hop;
  const QString relay = Text::tr("Relay %1 at %2").arg(hop.relay, hop.address);
  if (!node.is_up) return Text::tr("%1: no path through it works, so cells take the others.").arg(relay);
  return Text::tr("%1 carries %2 of the cells. Paths through it: round trip %3, loss %4.")
      .arg(relay, percent_text(hop.share), delay_text(hop.rtt_ms), percent_text(hop.loss));
}

class PathsScreen : public Screen {
 public:
  explicit PathsScreen(const Desk& desk) : Screen{desk} {
    connect(picker_, &QComboBox::activated, this, [this](int index) {
      picked_ = picker_->itemData(index).toString();
      refresh();
    });
    QBoxLayout* legend =
        row({grown(summary_), (new Label{Text::tr("■ cells out"), Type::kCaption, Tone::kGood})->unbroken(),
             (new Label{Text::tr("● cells in"), Type::kCaption, Tone::kAccent})->unbroken()},
            kApart);
    card_ = new Card{column({legend, divider(), grown(picture_), divider(), relay_}, 10), kApart};
    card_->hide();
    fill({row({grown(heading(Text::tr("Paths"),
                             Text::tr("No circuit: each cell takes a random branch of this tree."))),
               picker_}),
          grown(card_), grown(empty_)});
    describe(nullptr);
  }

  void refresh() override {
    if (!link().overview().is_on) return show_trees({});
    link().poll("paths", {{"most_trees", kMostTreesListed}}, this, [this](const Reply& reply) {
      show_trees(reply.result ? read_trees(*reply.result) : std::vector<PathTree>{});
    });
  }

 private:
  void show_trees(const std::vector<PathTree>& trees) {
    card_->setVisible(!trees.empty());
    picker_->setVisible(!trees.empty());
    empty_->setVisible(trees.empty());
    empty_->set(Text::tr("No paths yet"), link().overview().is_on
                                              ? Text::tr("They appear once relays have been found.")
                                              : Text::tr("Switch Spindrift on to see them."));
    if (trees.empty()) return;
    const auto picked = std::ranges::find(trees, picked_, &PathTree::key);
    const PathTree& tree = picked != trees.end() ? *picked : trees.front();
    list(trees, tree.key);
    picture_->show_tree(tree);
    const auto working = std::ranges::count_if(tree.branches, &PathBranch::is_up);
    summary_->set(
        Text::tr("Working branches: %1 of %2 · Round trip: %3")
            .arg(QString::number(working), QString::number(tree.branches.size()), delay_text(tree.rtt_ms)));
  }

  void list(const std::vector<PathTree>& trees, const QString& current) {
    if (QApplication::activePopupWidget() != nullptr) return;
    QStringList keys;
    for (const PathTree& tree : trees) keys << tree.key;
    if (std::exchange(keys_, keys) != keys) {
      picker_->clear();
      for (const PathTree& tree : trees) picker_->addItem(tree.title(), tree.key);
    }
    picker_->setCurrentIndex(static_cast<int>(keys.indexOf(current)));
  }

  void describe(const PathNode* node) {
    relay_->set(
        node != nullptr
            ? description_of(*node)
            : Text::tr(
                  "Each box is a relay, with its share of the cells. Point at one, or use the arrow keys."),
        node != nullptr ? Tone::kPlain : Tone::kMuted);
    picture_->setAccessibleDescription(relay_->text());
  }

  QString picked_;
  QStringList keys_;
  Picker* picker_ = new Picker{Text::tr("Which paths")};
  Label* summary_ = new Label{{}, Type::kAction};
  Label* relay_ = note();
  PathPicture* picture_ = new PathPicture{[this](const PathNode* node) { describe(node); }};
  Card* card_ = nullptr;
  EmptyState* empty_ = new EmptyState{Icon::kTree};
};

}  // namespace

Screen* make_paths_screen(const Desk& desk) { return new PathsScreen{desk}; }

}  // namespace spindrift::gui
