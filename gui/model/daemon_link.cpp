#include "gui/model/daemon_link.hpp"

#include <QJsonArray>
#include <mutex>
#include <thread>

#include "client/control/checks.hpp"
#include "client/control/client.hpp"
#include "client/control/fields.hpp"
#include "client/control/redact.hpp"

namespace spindrift::gui {
namespace {
using nlohmann::json;

constexpr std::chrono::seconds kStatusInterval{1};
constexpr int kSecondsForAnswer = 4;
constexpr int kSecondsForChange = 30;
constexpr std::size_t kLongestQueue = 16;

json json_of(const QJsonValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isString()) return value.toString().toStdString();
  if (value.isDouble()) return value.toInteger(-1) >= 0 ? json(value.toInteger()) : json(value.toDouble());
  json all(value.isArray() ? json::value_t::array : json::value_t::object);
  for (const QJsonValueRef item : value.toArray()) all.push_back(json_of(item));
  const QJsonObject members = value.toObject();
  for (const QString& key : members.keys()) all[key.toStdString()] = json_of(members[key]);
  return all;
}

json examination_of(const std::string& socket_path) {
  const Observations seen = observe(socket_path);
  json checks(json::value_t::array);
  for (const Check& check : diagnose(seen)) {
    json& entry = checks.emplace_back();
    entry["id"] = check.id;
    entry["title"] = check.title;
    entry["verdict"] = std::string{name_of(check.verdict)};
    entry["detail"] = check.detail;
    entry["remedy"] = check.remedy;
  }
  const auto if_given = [&](const char* command, const char* part) {
    try {
      return seen.failure ? json{} : field(ask_daemon(socket_path, command), part);
    } catch (const ControlFailure&) {
      return json{};  // The checks say why.
    }
  };
  json report;
  report["checks"] = checks;
  report["status"] = seen.status;
  report["settings"] = if_given("get", "settings");
  report["log"] = if_given("logs", "lines");
  report = redacted(std::move(report));
  report["app_version"] = SPINDRIFT_VERSION;
  json examination;
  examination["checks"] = std::move(checks);
  examination["report"] = report.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
  return examination;
}

Reply attempt(const std::function<json()>& call) {
  try {
    return {std::make_shared<const json>(call())};
  } catch (const ControlFailure& failure) {
    const QString preamble = "The daemon refused: ";
    const QString text = QString::fromUtf8(failure.what()).left(1000);
    return {nullptr, failure.kind(),
            as_sentence(text.startsWith(preamble) ? text.mid(preamble.size()) : text)};
  } catch (const std::exception& error) {
    return {nullptr, ControlFailure::Kind::kBadReply,
            as_sentence(QString::fromStdString(displayable(error.what())))};
  }
}

}  // namespace

// All that a thread shares with the link, which it may outlive.
struct DaemonLink::Postbox {
  std::mutex mutex;
  DaemonLink* link = nullptr;
};

DaemonLink::DaemonLink(const QString& socket_path)
    : socket_path_{socket_path.toLocal8Bit().toStdString()}, postbox_{std::make_shared<Postbox>()} {
  postbox_->link = this;
  timer_.callOnTimeout(this, [this] {
    if (statuses_.empty()) ask_status();
  });
  timer_.start(kStatusInterval);
  ask_status();
}

DaemonLink::~DaemonLink() {
  const std::scoped_lock lock{postbox_->mutex};
  postbox_->link = nullptr;
}

void DaemonLink::watch(QObject* watcher, std::function<void()> changed) {
  watchers_.emplace_back(watcher, std::move(changed));
}

void DaemonLink::refresh() {
  // One that is under way may have been answered before the change.
  if (statuses_.size() < 2) ask_status();
}

void DaemonLink::ask_status() {
  add(statuses_, errand("status", {}, kSecondsForAnswer, this, [this](const Reply& reply) {
        seen_ = reply.result ? seen_.then(read_status(*reply.result)) : seen_.then(reply.failure);
        overview_ = overview_of(seen_);
        for (const auto& [watcher, changed] : watchers_) {
          if (watcher) changed();
        }
      }));
}

void DaemonLink::poll(const char* command, const QJsonObject& arguments, QObject* asker, Done done) {
  for (const Errand& waiting : polls_) {
    if (waiting.command == command && waiting.asker == asker) return;
  }
  add(polls_, errand(command, arguments, kSecondsForAnswer, asker, std::move(done)));
}

void DaemonLink::request(const char* command, const QJsonObject& arguments, QObject* asker, Done done) {
  add(requests_, errand(command, arguments, kSecondsForChange, asker, std::move(done)));
}

void DaemonLink::examine(QObject* asker, Done done) {
  add(polls_, {"", [path = socket_path_] { return examination_of(path); }, asker, std::move(done)});
}

DaemonLink::Errand DaemonLink::errand(const char* command, const QJsonObject& arguments, int seconds,
                                      QObject* asker, Done done) const {
  auto call = [path = socket_path_, name = std::string{command}, seconds, body = json_of(arguments)] {
    return ask_daemon(path, name, body, std::chrono::seconds{seconds});
  };
  return {command, std::move(call), asker, std::move(done)};
}

void DaemonLink::add(Queue& queue, Errand errand) {
  if (queue.size() == kLongestQueue)
    return errand.done(
        {.problem = Text::tr("The daemon has not answered earlier requests. Try again soon.")});
  queue.push_back(std::move(errand));
  if (queue.size() == 1) start(queue);
}

void DaemonLink::start(Queue& queue) {
  std::thread{[postbox = postbox_, call = std::move(queue.front().call), &queue] {
    const Reply reply = attempt(call);
    const std::scoped_lock lock{postbox->mutex};
    if (DaemonLink* const link = postbox->link)
      QMetaObject::invokeMethod(
          link, [link, &queue, reply] { link->finish(queue, reply); }, Qt::QueuedConnection);
  }}.detach();
}

void DaemonLink::finish(Queue& queue, const Reply& reply) {
  const Errand errand = std::move(queue.front());
  queue.pop_front();
  if (!queue.empty()) start(queue);
  if (&queue == &requests_) refresh();
  if (errand.asker) errand.done(reply);
}

}  // namespace spindrift::gui
