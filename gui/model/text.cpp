#include "gui/model/text.hpp"

#include <QLocale>
#include <algorithm>

namespace spindrift::gui {
namespace {

QString scaled(double amount, const QStringList& units) {
  qsizetype unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
  return units[unit].arg(QLocale{}.toString(amount, 'f', amount > 0 && amount < 9.95 ? 1 : 0));
}

}  // namespace

QString as_sentence(QString message) {
  if (message.isEmpty()) return message;
  // A name or a path keeps its case.
  const QString word = message.section(' ', 0, 0);
  if (std::all_of(word.begin(), word.end(), [](QChar each) { return each.isLetter(); }))
    message[0] = message[0].toUpper();
  return message.endsWith('.') ? message : message + '.';
}

QString size_text(double bytes) {
  return scaled(bytes / 1000, {Text::tr("%1 kB"), Text::tr("%1 MB"), Text::tr("%1 GB"), Text::tr("%1 TB")});
}

QString rate_text(double bytes_per_second) {
  return scaled(bytes_per_second / 125,
                {Text::tr("%1 kbit/s"), Text::tr("%1 Mbit/s"), Text::tr("%1 Gbit/s")});
}

QString percent_text(std::optional<double> fraction) {
  if (!fraction) return "–";
  const double percent = 100 * std::clamp(*fraction, 0.0, 1.0);
  return Text::tr("%1%").arg(QLocale{}.toString(percent, 'f', percent >= 0.05 && percent < 0.95 ? 1 : 0));
}

QString delay_text(std::optional<double> milliseconds) {
  if (!milliseconds) return "–";
  return scaled(std::clamp(*milliseconds, 0.0, 999e3), {Text::tr("%1 ms"), Text::tr("%1 s")});
}

}  // namespace spindrift::gui
