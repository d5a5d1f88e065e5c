#include <QScrollBar>

#include "gui/model/user_files.hpp"
#include "gui/screens/screen.hpp"

namespace spindrift::gui {
namespace {

constexpr int kMostLogLines = 1000;

QWidget* check_row(const CheckResult& check) {
  struct Verdict {
    Icon icon;
    Tone tone;
    QString word;
  };
  const Verdict verdict =
      check.verdict == "ok"        ? Verdict{Icon::kCheck, Tone::kGood, Text::tr("Good")}
      : check.verdict == "skipped" ? Verdict{Icon::kDash, Tone::kMuted, Text::tr("Skipped")}
      : check.verdict == "warning" ? Verdict{Icon::kWarning, Tone::kWarning, Text::tr("Warning")}
                                   : Verdict{Icon::kCross, Tone::kBad, Text::tr("Problem")};
  auto* title = new Label{check.title, Type::kAction};
  title->setFixedWidth(title->font().pixelSize() * 7);
  return boxed(row({at_top(new Glyph{verdict.icon, verdict.tone}), at_top(title),
                    grown(column({note(check.detail), new Label{check.remedy, Type::kSmall}}, 2)),
                    at_top((new Label{verdict.word, Type::kAction, verdict.tone})->unbroken())},
                   12));
}

class DiagnosticsScreen : public Screen {
 public:
  explicit DiagnosticsScreen(const Desk& desk) : Screen{desk} {
    filter_->setAccessibleName(Text::tr("Filter the log"));
    filter_->setPlaceholderText(Text::tr("Filter"));
    connect(filter_, &QLineEdit::textChanged, this, [this] { show_log(); });
    log_->setMaximumBlockCount(kMostLogLines);
    auto* report =
        new Button{Text::tr("Make a report…"), Look::kPlain, Icon::kSave, [this] { preview_report(); }};
    checks_page_ = boxed(column({new Card{checks_}, {}}));
    log_page_ = boxed(column({filter_, grown(log_)}, 10));
    tabs_->on_pick([this](const QString& tab) { open(tab); });
    fill({heading(Text::tr("Diagnostics"), Text::tr("Nothing here leaves this machine.")),
          row({tabs_, {}, again_, report}, 2), grown(checks_page_), grown(log_page_)});
    checks_->addWidget(note(Text::tr("Checking…")));
    open("checks");
  }

  void refresh() override {
    const Phase phase = link().overview().phase;
    if (std::exchange(examined_in_, phase) != phase) examine();
    if (log_page_->isVisible()) read_log();
  }

 protected:
  void hideEvent(QHideEvent* /*event*/) override { examined_in_.reset(); }

 private:
  void open(const QString& tab) {
    tabs_->set(tab);
    checks_page_->setVisible(tab == "checks");
    again_->setVisible(tab == "checks");
    log_page_->setVisible(tab == "log");
    if (tab == "log") read_log();
  }

  void examine() {
    again_->set_caption(Text::tr("Checking…"));
    link().examine(this, [this](const Reply& reply) {
      again_->set_caption(Text::tr("Check again"));
      if (!reply.result) return desk().report(reply.problem);
      remove_all(checks_);
      for (const CheckResult& check : read_checks(*reply.result)) {
        if (checks_->count() > 0) checks_->addWidget(divider());
        checks_->addWidget(check_row(check));
      }
    });
  }

  void read_log() {
    link().poll("logs", position_, this, [this](const Reply& reply) {
      log_->setPlaceholderText(reply.result ? Text::tr("No lines.") : reply.problem);
      if (!reply.result) return;
      position_ = {{"after", static_cast<qint64>(read_count(*reply.result, "cursor"))},
                   {"instance", read_text(*reply.result, "instance")}};
      const QStringList fresh = read_texts(*reply.result, "lines", kMostLogLines);
      lines_ += fresh;
      lines_.remove(0, std::max<qsizetype>(0, lines_.size() - kMostLogLines));
      const QStringList shown = fresh.filter(filter_->text(), Qt::CaseInsensitive);
      if (!shown.isEmpty()) log_->appendPlainText(shown.join('\n'));
    });
  }

  void show_log() {
    log_->setPlainText(lines_.filter(filter_->text(), Qt::CaseInsensitive).join('\n'));
    log_->verticalScrollBar()->triggerAction(QScrollBar::SliderToMaximum);
  }

  void preview_report() {
    auto* dialog = new Dialog{this, Text::tr("A report to pass on"),
                              Text::tr("Addresses, names, keys and paths are hidden, but times and counts "
                                       "are not. Read it before you share it."),
                              640};
    QPlainTextEdit* text = text_box(Text::tr("The report"), true);
    text->setPlaceholderText(Text::tr("Checking…"));
    text->setFixedHeight(300);
    auto* save = new Button{Text::tr("Save…"), Look::kPrimary, Icon::kSave, [this, dialog, text] {
                              dialog->accept();
                              save_report(text->toPlainText().toUtf8());
                            }};
    save->setEnabled(false);
    dialog->add(text);
    dialog->present(Text::tr("Cancel"), {save});
    link().examine(dialog, [text, save](const Reply& reply) {
      text->setPlainText(reply.result ? QString::fromUtf8(read_document(*reply.result, "report"))
                                      : reply.problem);
      save->setEnabled(reply.result != nullptr);
    });
  }

  void save_report(const QByteArray& report) {
    choose_file_to_save(this, Text::tr("Save the report"), "spindrift-report.json",
                        [this, report](const QString& path) {
                          desk().report(write_private_file(path, report),
                                        Text::tr("Saved in %1. Nothing was sent.").arg(path));
                        });
  }

  std::optional<Phase> examined_in_;
  QJsonObject position_;
  QStringList lines_;
  Segments* tabs_ =
      new Segments{Text::tr("Show"), {{"checks", Text::tr("Checks")}, {"log", Text::tr("Log")}}};
  Button* again_ = new Button{Text::tr("Check again"), Look::kQuiet, Icon::kRenew, [this] { examine(); }};
  QBoxLayout* checks_ = column({}, 10);
  QLineEdit* filter_ = new QLineEdit;
  QPlainTextEdit* log_ = text_box(Text::tr("The daemon's log"), true);
  QWidget* checks_page_ = nullptr;
  QWidget* log_page_ = nullptr;
};

}  // namespace

Screen* make_diagnostics_screen(const Desk& desk) { return new DiagnosticsScreen{desk}; }

}  // namespace spindrift::gui
