#pragma once

#include <QCoreApplication>
#include <QString>
#include <cstdint>
#include <optional>

namespace spindrift::gui {

// The one translation context, so that no class needs moc.
struct Text {
  Q_DECLARE_TR_FUNCTIONS(spindrift::gui::Text)
};

// What a piece of text or an icon signals. The theme gives each a colour.
enum class Tone : std::uint8_t { kPlain, kMuted, kAccent, kGood, kWarning, kBad, kBlocked };

// Gives one of the daemon's messages a capital and a full stop.
QString as_sentence(QString message);

QString size_text(double bytes);
QString rate_text(double bytes_per_second);
QString percent_text(std::optional<double> fraction);
QString delay_text(std::optional<double> milliseconds);

}  // namespace spindrift::gui
