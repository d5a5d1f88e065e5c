#pragma once

#include <QColor>
#include <QFont>

#include "gui/model/text.hpp"

// The app's palette, type scale and spacing. No other file names a colour or a font size.
namespace spindrift::gui {

struct Palette {
  QColor page, sidebar, card, raised, line, edge;
  QColor ink, muted, accent, on_accent, good, warning, bad, blocked;
};

enum class Type : std::uint8_t {
  kDisplay,
  kTitle,
  kHeading,
  kStrong,
  kBody,
  kAction,
  kSmall,
  kCaption,
  kTiny,
  kCode
};

inline constexpr int kTight = 4;
inline constexpr int kNear = 8;
inline constexpr int kApart = 14;
inline constexpr int kPadding = 18;
inline constexpr int kMargin = 28;
inline constexpr double kCardRadius = 14;
inline constexpr double kControlRadius = 9;

// `choice` is "light", "dark", or anything else to follow the desktop.
void apply_theme(const QString& choice);
const Palette& colours();
QColor colour_of(Tone tone);
// A surface tinted with a tone; `strength` is about 1 for a notice.
QColor washed(const QColor& surface, Tone tone, double strength);
QColor mixed(const QColor& base, const QColor& tint, double amount);
QColor faded(QColor colour, double opacity);
QFont font_of(Type type);

}  // namespace spindrift::gui
