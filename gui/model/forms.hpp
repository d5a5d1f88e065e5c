#pragma once

#include <QJsonObject>

#include "gui/model/reports.hpp"

// Checks on what the user types, so that a mistake is explained beside its field. The daemon checks again.
// A problem is a sentence with the cause and the fix, and is empty if there is none.
namespace spindrift::gui {

// With its escapes, it must fit in a control request.
inline constexpr qsizetype kLongestPaste = 60'000;

QString name_problem(const QString& name);
// An empty name is allowed: the service then has only its key name.
QString new_name_problem(const QString& name, const std::vector<HostedService>& existing);
QString port_problem(const QString& port);
QString label_problem(const QString& label);
QString invitation_problem(const QString& text);

// A limit that may be left empty for none, which reads as 0.
struct Limit {
  double value = 0;
  QString problem{};
};
Limit read_bandwidth(const QString& text);
Limit read_quota(const QString& text);
QString limit_text(double value);

QJsonObject publish_arguments(const QString& name, const QString& local_port, const QString& public_port,
                              bool is_private);
// Whether the daemon wants to be told in so many words that the service is to be public.
bool may_have_been_private(const QString& refusal);

}  // namespace spindrift::gui
