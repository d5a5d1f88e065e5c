#include "gui/widgets/theme.hpp"

#include <QApplication>
#include <QFontInfo>
#include <QPalette>
#include <QWidget>
#include <array>

namespace spindrift::gui {
namespace {

// Every ink has a contrast of at least 4.5 on every surface, and `edge` of 3 on a card.
const Palette kDay{.page = 0xf0f6fa,
                   .sidebar = 0xe0ecf5,
                   .card = 0xffffff,
                   .raised = 0xe9f2f8,
                   .line = 0xd2e1ec,
                   .edge = 0x7693aa,
                   .ink = 0x0c2233,
                   .muted = 0x486278,
                   .accent = 0x0862b3,
                   .on_accent = 0xffffff,
                   .good = 0x06704b,
                   .warning = 0x945000,
                   .bad = 0xb82637,
                   .blocked = 0x6540c9};
const Palette kNight{.page = 0x0b1724,
                     .sidebar = 0x07101a,
                     .card = 0x122335,
                     .raised = 0x1b3149,
                     .line = 0x223a52,
                     .edge = 0x56748f,
                     .ink = 0xeaf2f8,
                     .muted = 0x9bb0c3,
                     .accent = 0x5cbcff,
                     .on_accent = 0x041c30,
                     .good = 0x45dfa0,
                     .warning = 0xffc163,
                     .bad = 0xff8585,
                     .blocked = 0xbba3ff};

const Palette* current_palette = &kDay;

QColor ink_in(const Palette& all, Tone tone) {
  const std::array by_tone{all.ink, all.muted, all.accent, all.good, all.warning, all.bad, all.blocked};
  return by_tone.at(static_cast<std::size_t>(tone));
}

// Read before the first theme replaces them.
struct DesktopLook {
  QFont font = QApplication::font();
  bool is_dark = QApplication::palette().window().color().lightness() < 128;
  double text_scale = std::max(1.0, QFontInfo{font}.pixelSize() / 16.0);
};

const DesktopLook& desktop_look() {
  static const DesktopLook look;
  return look;
}

// For the widgets that Qt paints itself, those of its file dialog among them.
constexpr const char* kStyleSheet = R"(
QLineEdit, QPlainTextEdit { background: @card; color: @ink; border: 1px solid @edge; border-radius: 9px;
  padding: 8px 10px; selection-background-color: @accent; selection-color: @on_accent; }
QPlainTextEdit[readOnly="true"], QLineEdit:disabled { border-color: @line; }
QLineEdit:disabled { color: @muted; background: @raised; }
QLineEdit:focus, QPlainTextEdit:focus { border: 2px solid @accent; padding: 7px 9px; }
QLineEdit[wrong="true"], QPlainTextEdit[wrong="true"] { border-color: @bad; }
QScrollBar { background: transparent; width: 12px; height: 12px; }
QScrollBar::handle { background: @edge; border-radius: 3px; margin: 3px; min-height: 32px; min-width: 6px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }
QMenu, QComboBox QAbstractItemView { background: @card; color: @ink; border: 1px solid @edge; padding: 4px; outline: 0; }
QMenu::item, QComboBox QAbstractItemView::item { padding: 6px 14px; }
QMenu::item:selected, QComboBox QAbstractItemView::item:selected { background: @accent; color: @on_accent; }
QMenu::item:disabled { color: @muted; }
QComboBox { combobox-popup: 0; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QPushButton { background: @raised; color: @ink; border: 1px solid @line; border-radius: 9px; padding: 8px 18px; }
QPushButton:focus { border-color: @accent; }
QPushButton:disabled { color: @muted; }
)";

QString style_sheet(const Palette& with) {
  QString sheet = kStyleSheet;
  const std::initializer_list<std::pair<const char*, QColor>> names{
      {"@card", with.card},     {"@raised", with.raised},
      {"@line", with.line},     {"@edge", with.edge},
      {"@ink", with.ink},       {"@muted", with.muted},
      {"@accent", with.accent}, {"@on_accent", with.on_accent},
      {"@bad", with.bad}};
  for (const auto& [name, colour] : names) sheet.replace(name, colour.name());
  return sheet;
}

}  // namespace

void apply_theme(const QString& choice) {
  const bool desktop_is_dark = desktop_look().is_dark;
  current_palette = choice == "dark" || (choice != "light" && desktop_is_dark) ? &kNight : &kDay;
  const Palette& with = colours();
  QPalette palette{with.ink, with.raised, with.card, with.edge, with.line,
                   with.ink, with.ink,    with.card, with.page};
  palette.setColor(QPalette::Highlight, with.accent);
  palette.setColor(QPalette::HighlightedText, with.on_accent);
  palette.setColor(QPalette::PlaceholderText, with.muted);
  if (qApp->styleSheet().isEmpty()) QApplication::setStyle("Fusion");
  QApplication::setPalette(palette);
  QApplication::setFont(font_of(Type::kBody));
  qApp->setStyleSheet(style_sheet(with));
  for (QWidget* widget : QApplication::allWidgets()) widget->update();
}

const Palette& colours() { return *current_palette; }

QColor colour_of(Tone tone) { return ink_in(colours(), tone); }

QColor washed(const QColor& surface, Tone tone, double strength) {
  // The day's dark inks would make muddy tints.
  return mixed(surface, ink_in(kNight, tone), strength * (current_palette == &kDay ? 0.14 : 0.07));
}

QColor mixed(const QColor& base, const QColor& tint, double amount) {
  const auto mix = [&](int from, int to) { return qRound(from + (to - from) * amount); };
  return {mix(base.red(), tint.red()), mix(base.green(), tint.green()), mix(base.blue(), tint.blue())};
}

QColor faded(QColor colour, double opacity) {
  colour.setAlphaF(static_cast<float>(opacity));
  return colour;
}

QFont font_of(Type type) {
  struct Step {
    int pixels;
    QFont::Weight weight;
  };
  constexpr std::array<Step, 10> kScale{{{26, QFont::Bold},
                                         {22, QFont::Bold},
                                         {17, QFont::DemiBold},
                                         {14, QFont::DemiBold},
                                         {14, QFont::Normal},
                                         {13, QFont::DemiBold},
                                         {13, QFont::Normal},
                                         {12, QFont::DemiBold},
                                         {11, QFont::Normal},
                                         {13, QFont::Normal}}};
  const Step step = kScale.at(static_cast<std::size_t>(type));
  QFont font;
  font.setFamilies(type == Type::kCode ? QStringList{"DejaVu Sans Mono", "monospace"}
                                       : QStringList{"Inter", desktop_look().font.family()});
  font.setPixelSize(qRound(step.pixels * desktop_look().text_scale));
  font.setWeight(step.weight);
  font.setHintingPreference(QFont::PreferVerticalHinting);
  font.setStyleStrategy(QFont::NoSubpixelAntialias);
  return font;
}

}  // namespace spindrift::gui
