#include "gui/screens/exit_dialog.hpp"

#include <QKeyEvent>

namespace spindrift::gui {
namespace {

constexpr int kMostExitsShown = 40;
constexpr int kExitsWithoutSearch = 3;
constexpr std::size_t kFirstListedExit = 2;  // After "off" and "auto".

class ExitDialog : public Dialog {
 public:
  ExitDialog(QWidget* parent, const Desk& desk)
      : Dialog{parent, Text::tr("Choose an exit"),
               Text::tr(
                   "An exit hides your address from ordinary sites. It sees where your traffic goes, and can "
                   "read or change whatever is not encrypted."),
               580},
        desk_{desk},
        chosen_{desk.link.status().exit.choice} {
    search_->setAccessibleName(Text::tr("Search the exits"));
    search_->setPlaceholderText(Text::tr("Search by name, id or address"));
    search_->hide();
    connect(search_, &QLineEdit::textChanged, this, [this] { list(); });
    add(search_);
    add(area_);
    add(consequence_);
    list();
    desk.link.request("exit_list", {}, this, [this](const Reply& reply) {
      if (reply.result) exits_ = read_exits(*reply.result);
      has_list_ = reply.result != nullptr;
      search_->setVisible(std::ssize(exits_) > kExitsWithoutSearch);
      mark_named_exit();
      list();
    });
    present(Text::tr("Cancel"), {apply_});
  }

 protected:
  // Enter in the search must not apply the earlier choice, which may be no exit.
  void keyPressEvent(QKeyEvent* event) override {
    const bool is_enter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (!is_enter || focusWidget() != search_) return Dialog::keyPressEvent(event);
    if (choices_.size() <= kFirstListedExit) return;
    const auto& [value, choice] = choices_[kFirstListedExit];
    select(value);
    choice->setFocus();
  }

 private:
  // The status gives only a name, which several exits may have.
  void mark_named_exit() {
    for (const ListedExit& exit : exits_) {
      if (exit.in_use && chosen_ != "auto" && exit.name == chosen_) chosen_ = exit.choice;
    }
  }

  void offer(const QString& value, const QString& title, const QString& text) {
    auto* choice = new Choice{title, text, [this, value] { select(value); }};
    list_->addWidget(choice);
    choices_.emplace_back(value, choice);
  }

  void list() {
    remove_all(list_);
    choices_.clear();
    offer("off", Text::tr("No exit"), Text::tr("Only .anon goes through Spindrift."));
    offer("auto", Text::tr("Automatic"), Text::tr("Picks one, and moves to another if it fails."));
    int matches = 0;
    for (const ListedExit& exit : exits_) {
      const QString place = exit.address + " · " + exit.relay;
      if (!(exit.name + ' ' + place).contains(search_->text().trimmed(), Qt::CaseInsensitive)) continue;
      if (++matches <= kMostExitsShown) offer(exit.choice, exit.name, place + '\n' + exit.carries);
    }
    if (matches > kMostExitsShown) list_->addWidget(note(Text::tr("Search to find the others."))->centred());
    if (matches == 0) {
      list_->addWidget(note(has_list_ ? Text::tr("No such exit is listed.")
                                      : Text::tr("The exits are listed once Spindrift is connected."))
                           ->centred());
    }
    area_->setFixedHeight(font_of(Type::kBody).pixelSize() * (exits_.empty()       ? 11
                                                              : exits_.size() == 1 ? 15
                                                                                   : 21));
    // New widgets would come after the buttons.
    QWidget* previous = search_;
    for (const auto& [value, choice] : choices_) setTabOrder(std::exchange(previous, choice), choice);
    select(chosen_);
  }

  void select(const QString& value) {
    chosen_ = value;
    for (const auto& [own, choice] : choices_) choice->setChecked(own == value);
    // The bare name of an exit that has gone could by now be a stranger's.
    apply_->setEnabled(std::ranges::any_of(choices_, [&](const auto& each) { return each.first == value; }));
    if (value != "off") {
      const QString lockout = Text::tr(
          "While all programs use an exit, a kill switch blocks everything else. That cuts open connections, "
          "SSH sessions to this machine among them.");
      const QString narrow = Text::tr("Keeping to one exit makes you easier to recognise.");
      consequence_->set(value == "auto" ? lockout : lockout + ' ' + narrow, Tone::kAccent);
    } else if (desk_.link.status().lockdown) {
      consequence_->set(Text::tr("Ordinary traffic stays blocked, since lockdown is on."), Tone::kBlocked);
    } else {
      consequence_->set(
          Text::tr("Ordinary traffic is NOT hidden without an exit: sites see your own address."),
          Tone::kWarning);
    }
    apply_->set_caption(value == "off" ? Text::tr("Use no exit") : Text::tr("Use this exit"));
  }

  void apply() {
    desk_.link.request("exit_set", {{"exit", chosen_}}, this, [this](const Reply& reply) {
      reply.result ? accept() : consequence_->set(reply.problem, Tone::kBad);
    });
  }

  const Desk& desk_;
  QString chosen_;
  std::vector<ListedExit> exits_;
  bool has_list_ = false;
  std::vector<std::pair<QString, Choice*>> choices_;
  QLineEdit* search_ = new QLineEdit;
  QBoxLayout* list_ = column({}, 0);
  QScrollArea* area_ = scrolling(column({list_, {}}, 0));
  Notice* consequence_ = new Notice;
  Button* apply_ = new Button{{}, Look::kPrimary, Icon::kNone, [this] { apply(); }};
};

}  // namespace

void choose_exit(QWidget* parent, const Desk& desk) { new ExitDialog{parent, desk}; }

}  // namespace spindrift::gui
