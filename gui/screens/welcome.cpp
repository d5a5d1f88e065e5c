#include "gui/model/forms.hpp"
#include "gui/model/user_files.hpp"
#include "gui/screens/screen.hpp"

namespace spindrift::gui {
namespace {

Card* promise_card(Icon icon, Tone tone, const QString& title, const QStringList& points) {
  QBoxLayout* list =
      column({row({new Glyph{icon, tone, 20}, grown(new Label{title, Type::kHeading, tone})})});
  for (const QString& point : points) {
    list->addLayout(row({at_top(new Glyph{tone == Tone::kGood ? Icon::kCheck : Icon::kCross, tone}),
                         grown(new Label{point, Type::kSmall})},
                        10));
  }
  return new Card{column({list, {}}, 0)};
}

Part promises() {
  Card* hidden =
      promise_card(Icon::kShield, Tone::kGood, Text::tr("Hidden"),
                   {Text::tr("Where you are, from the .anon sites that you visit"),
                    Text::tr("Where your own services are, from their visitors"),
                    Text::tr("Who talks to whom, from any one relay"),
                    Text::tr("Your address from ordinary sites, but only once you choose an exit")});
  Card* exposed =
      promise_card(Icon::kEye, Tone::kWarning, Text::tr("NOT hidden"),
                   {Text::tr("Ordinary traffic without an exit, even what a .anon page loads from elsewhere"),
                    Text::tr("That you use Spindrift"), Text::tr("Whatever logins and cookies give away"),
                    Text::tr("You, from someone who watches both ends")});
  return row({grown(hidden), grown(exposed)}, kApart);
}

// The first run: what is and is not hidden, an invitation, and Connect.
class WelcomeScreen : public Screen {
 public:
  explicit WelcomeScreen(const Desk& desk) : Screen{desk} {
    invitation_->setPlaceholderText("spindrift-invitation-1-…");
    invitation_->setFixedHeight(3 * invitation_->fontMetrics().lineSpacing() + 28);
    pause_.setSingleShot(true);
    pause_.setInterval(300);
    pause_.callOnTimeout(this, [this] { send(true); });
    connect(invitation_, &QPlainTextEdit::textChanged, this, [this] {
      remark({}, Tone::kMuted);
      invitation_->toPlainText().trimmed().isEmpty() ? pause_.stop() : pause_.start();
    });
    auto* open =
        new Button{Text::tr("Open a network file…"), Look::kPlain, Icon::kFolder, [this] { open_file(); }};
    auto* lift = new Button{Text::tr("Lift the block…"), Look::kPlain, Icon::kNone,
                            [this] { lift_block(this, this->desk()); }};
    block_ = boxed(
        row({grown(new Notice{Text::tr("Earlier settings still block ordinary traffic."), Tone::kBlocked}),
             lift}));
    auto* form = new Card{column({new Label{Text::tr("Paste an invitation"), Type::kStrong}, invitation_,
                                  remark_, row({open, {}, connect_})})};
    fill({{},
          row({logo(56),
               captioned(
                   new Label{Text::tr("Welcome to Spindrift"), Type::kDisplay},
                   note(Text::tr("It has had no outside audit. Do not rely on it for anyone's safety.")))},
              kPadding),
          block_,
          promises(),
          form,
          {}});
    remark({}, Tone::kMuted);
  }

  void refresh() override { block_->setVisible(link().status().kill_switch); }

 protected:
  void showEvent(QShowEvent* /*event*/) override { invitation_->setFocus(); }

 private:
  void remark(const QString& text, Tone tone) {
    remark_->set(text.isEmpty() ? Text::tr("Anyone in a network can give you one. You will trust whoever it "
                                           "names, so get it by a route that nobody can alter.")
                                : text,
                 tone);
    mark_wrong(invitation_, tone == Tone::kBad ? text : "");
  }

  void open_file() {
    choose_file_to_open(this, Text::tr("Open a network file"), [this](const QString& path) {
      const FileText file = read_small_file(path);
      file.problem.isEmpty() ? invitation_->setPlainText(file.text) : remark(file.problem, Tone::kBad);
    });
  }

  void send(bool check_only) {
    pause_.stop();
    const QString text = invitation_->toPlainText();
    if (const QString problem = invitation_problem(text); !problem.isEmpty())
      return remark(problem, Tone::kBad);
    // The daemon takes a network file's text here too.
    link().request("join", {{"invitation", text}, {"check_only", check_only}}, this,
                   [this, text, check_only](const Reply& reply) {
                     if (text != invitation_->toPlainText()) return;
                     if (!reply.result) return remark(reply.problem, Tone::kBad);
                     if (!check_only) return invitation_->clear();
                     remark(Text::tr("This leads to the network “%1”. Authorities that you will trust: %2.")
                                .arg(read_text(*reply.result, "network"),
                                     QString::number(read_count(*reply.result, "authorities"))),
                            Tone::kGood);
                   });
  }

  QPlainTextEdit* invitation_ = text_box(Text::tr("Invitation"), false);
  Label* remark_ = note();
  Button* connect_ = new Button{Text::tr("Connect"), Look::kPrimary, Icon::kPower, [this] { send(false); }};
  QWidget* block_ = nullptr;
  QTimer pause_;
};

}  // namespace

Screen* make_welcome_screen(const Desk& desk) { return new WelcomeScreen{desk}; }

}  // namespace spindrift::gui
