#include "gui/model/forms.hpp"

#include <QJsonArray>
#include <QLocale>
#include <QRandomGenerator>
#include <algorithm>
#include <cmath>

namespace spindrift::gui {
namespace {

constexpr qsizetype kLongestName = 200;
constexpr qsizetype kShortestKeyLookalike = 48;

bool holds_only(const QString& text, QLatin1String allowed) {
  return std::all_of(text.begin(), text.end(), [&](QChar each) { return allowed.contains(each); });
}

QString plain_name(const QString& typed) {
  const QString name = typed.trimmed().toLower();
  return name.endsWith('.') ? name.chopped(1) : name;
}

// Without digit groups, "1,5" cannot be taken for fifteen.
QLocale number_locale() {
  QLocale locale;
  locale.setNumberOptions(QLocale::OmitGroupSeparator | QLocale::RejectGroupSeparator);
  return locale;
}

std::optional<double> number_in(const QString& text) {
  if (text.trimmed().isEmpty()) return 0;
  bool is_number = false;
  const double value = number_locale().toDouble(text.trimmed(), &is_number);
  return is_number && std::isfinite(value) ? std::optional{value} : std::nullopt;
}

}  // namespace

QString name_problem(const QString& name) {
  const QString plain = plain_name(name);
  if (!holds_only(plain, QLatin1String{"abcdefghijklmnopqrstuvwxyz0123456789-."}))
    return Text::tr("Use only the letters a to z, digits, hyphens and dots, as in my-site.anon.");
  if (!plain.endsWith(".anon")) return Text::tr("End the name with .anon, as in my-site.anon.");
  if (plain.size() > kLongestName) return Text::tr("Keep the name within 200 characters.");
  for (const QString& part : plain.split('.')) {
    if (part.isEmpty() || part.size() > 63) return Text::tr("Put 1 to 63 characters before each dot.");
    if (part.startsWith('-') || part.endsWith('-'))
      return Text::tr("A part of a name cannot begin or end with a hyphen.");
  }
  return {};
}

QString new_name_problem(const QString& name, const std::vector<HostedService>& existing) {
  if (name.trimmed().isEmpty()) return {};
  if (QString problem = name_problem(name); !problem.isEmpty()) return problem;
  const QString plain = plain_name(name);
  if (plain.section('.', -2, -2).size() >= kShortestKeyLookalike)
    return Text::tr("This could be mistaken for a key. Keep the part before .anon under 48 characters.");
  for (const HostedService& service : existing) {
    if (service.name == plain) return Text::tr("You already publish this name. Choose another.");
  }
  return {};
}

QString port_problem(const QString& port) {
  const uint number = holds_only(port.trimmed(), QLatin1String{"0123456789"}) ? port.toUInt() : 0;
  return number >= 1 && number <= 65535 ? "" : Text::tr("A port is a number from 1 to 65535.");
}

QString label_problem(const QString& label) {
  const QString plain = label.trimmed().toLower();
  const bool is_good = !plain.isEmpty() && plain.size() <= 32 &&
                       holds_only(plain, QLatin1String{"abcdefghijklmnopqrstuvwxyz0123456789-_"});
  return is_good ? "" : Text::tr("Use 1 to 32 letters, digits, hyphens and underscores.");
}

QString invitation_problem(const QString& text) {
  if (text.trimmed().isEmpty()) return Text::tr("Paste an invitation first, or open a network file.");
  if (text.toUtf8().size() > kLongestPaste) return Text::tr("This is too long. Paste only the invitation.");
  return {};
}

Limit read_bandwidth(const QString& text) {
  const std::optional<double> value = number_in(text);
  if (value && (*value == 0 || (*value >= 0.1 && *value <= 1e6))) return {*value};
  return {0, Text::tr("Give a number from %1 to 1000000, or nothing for no cap.").arg(limit_text(0.1))};
}

Limit read_quota(const QString& text) {
  const std::optional<double> value = number_in(text);
  if (value && *value >= 0 && *value <= 1e9) return {*value};
  return {0, Text::tr("Give a number of gigabytes, or nothing for no quota.")};
}

QString limit_text(double value) { return value > 0 ? number_locale().toString(value, 'g', 10) : ""; }

QJsonObject publish_arguments(const QString& name, const QString& local_port, const QString& public_port,
                              bool is_private) {
  const QString local = QString::number(local_port.toUInt());
  // A loopback target keeps the server out of the LAN's reach.
  const QString port = QString{"%1/tcp=127.0.0.1:%2"}.arg(QString::number(public_port.toUInt()), local);
  QJsonObject arguments{{"ports", QJsonArray{port}}};
  // Left unsaid, it makes the daemon refuse a name that may once have been private.
  if (is_private) arguments["private"] = true;
  if (name.trimmed().isEmpty()) {
    // A label keeps its key, so using one again would link the new service to an old one.
    arguments["label"] =
        QString{"port-%1-%2"}.arg(local, QString::number(QRandomGenerator::system()->generate(), 36));
  } else {
    arguments["name"] = plain_name(name);
  }
  return arguments;
}

bool may_have_been_private(const QString& refusal) { return refusal.contains("may have been private"); }

}  // namespace spindrift::gui
