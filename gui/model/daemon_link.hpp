#pragma once

#include <QJsonObject>
#include <QPointer>
#include <QTimer>
#include <deque>
#include <functional>
#include <memory>

#include "gui/model/overview.hpp"

namespace spindrift::gui {

struct Reply {
  std::shared_ptr<const nlohmann::json> result{};  // Null after a failure.
  ControlFailure::Kind failure = ControlFailure::Kind::kNoAnswer;
  QString problem{};
};

// The app's only way to the daemon. The control library blocks, so each call runs on a thread that nothing
// ever waits for; its reply comes back on the thread that asked, unless the asker has gone by then.
class DaemonLink : public QObject {
 public:
  using Done = std::function<void(const Reply&)>;

  explicit DaemonLink(const QString& socket_path);
  ~DaemonLink() override;

  [[nodiscard]] const Sighting& seen() const { return seen_; }
  [[nodiscard]] const Status& status() const { return seen_.status; }
  [[nodiscard]] const Overview& overview() const { return overview_; }

  // `changed` is called after each attempt to get the status: once a second, and after every change.
  void watch(QObject* watcher, std::function<void()> changed);
  void refresh();

  // For what is asked again and again: it is dropped while the asker awaits the same command.
  void poll(const char* command, const QJsonObject& arguments, QObject* asker, Done done);
  // Requests are carried out in order.
  void request(const char* command, const QJsonObject& arguments, QObject* asker, Done done);
  // Runs the doctor's checks. The result has `checks`, and the text of a redacted `report`.
  void examine(QObject* asker, Done done);

 private:
  struct Postbox;
  struct Errand {
    std::string command;
    std::function<nlohmann::json()> call;
    QPointer<QObject> asker;
    Done done;
  };
  using Queue = std::deque<Errand>;  // The first is under way.

  [[nodiscard]] Errand errand(const char* command, const QJsonObject& arguments, int seconds, QObject* asker,
                              Done done) const;
  void add(Queue& queue, Errand errand);
  void start(Queue& queue);
  void finish(Queue& queue, const Reply& reply);
  void ask_status();

  std::string socket_path_;
  std::shared_ptr<Postbox> postbox_;
  Queue statuses_;
  Queue polls_;
  Queue requests_;
  QTimer timer_;
  Sighting seen_;
  Overview overview_ = overview_of(seen_);
  std::vector<std::pair<QPointer<QObject>, std::function<void()>>> watchers_;
};

}  // namespace spindrift::gui
