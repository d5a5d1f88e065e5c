#include "gui/widgets/path_picture.hpp"

#include <QKeyEvent>
#include <QRandomGenerator>

namespace spindrift::gui {
namespace {

constexpr int kFrameMs = 33;
constexpr int kFlightMs = 2000;
// The dots of one report set out over the time until the next.
constexpr int kLaunchMs = 1000;
constexpr std::size_t kMostInFlight = 8 * kMostDots;
constexpr double kEndSize = 48;
constexpr double kEndRoom = 76;

QPainterPath s_curve(QPointF from, QPointF to) {
  QPainterPath curve{from};
  const double middle = (from.x() + to.x()) / 2;
  curve.cubicTo({middle, from.y()}, {middle, to.y()}, to);
  return curve;
}

QPointF left_of(const QRectF& box) { return {box.left(), box.center().y()}; }
QPointF right_of(const QRectF& box) { return {box.right(), box.center().y()}; }

QString figures_of(const PathNode& node) {
  if (!node.is_up) return Text::tr("no working path");
  if (!node.hop.rtt_ms && !node.hop.loss) return Text::tr("not measured yet");
  return Text::tr("%1 · %2 loss").arg(delay_text(node.hop.rtt_ms), percent_text(node.hop.loss));
}

std::pair<QString, QString> heading_of(const QString& role) {
  if (role == "guard") return {Text::tr("Guards"), Text::tr("know you, not your peer")};
  if (role == "middle") return {Text::tr("Middles"), Text::tr("know neither end")};
  return {Text::tr("Outers"), Text::tr("face your peer")};
}

void write_in(QPainter& painter, const QRectF& box, Qt::Alignment alignment, Type type, Tone tone,
              const QString& text) {
  painter.setFont(font_of(type));
  painter.setPen(colour_of(tone));
  painter.drawText(box, static_cast<int>(alignment),
                   painter.fontMetrics().elidedText(text, Qt::ElideRight, qRound(box.width())));
}

double text_line() { return font_of(Type::kCaption).pixelSize() * 1.35; }

}  // namespace

PathPicture::PathPicture(std::function<void(const PathNode*)> chosen) : tell_chosen_{std::move(chosen)} {
  setAccessibleName(Text::tr("Picture of the paths"));
  setFocusPolicy(Qt::TabFocus);
  setMouseTracking(true);
  setLayoutDirection(Qt::LeftToRight);
  const PathNode widest{.hop = {.rtt_ms = 888, .loss = 0.008}, .is_up = true};
  relay_size_ = QSizeF{QFontMetrics{font_of(Type::kTiny)}.horizontalAdvance(figures_of(widest)) + 20.0,
                       std::round(2 * text_line() + 7)};
  clock_.start();
  frames_.setInterval(kFrameMs);
  frames_.callOnTimeout(this, [this] { advance(); });
}

void PathPicture::show_tree(const PathTree& tree) {
  PathLayout next = lay_out(tree);
  const bool is_other = tree.key != tree_.key || next.leaves != layout_.leaves;
  if (is_other) {
    dots_.clear();
    chosen_ = -1;
  } else if (isVisible()) {
    launch(tree, true);
    launch(tree, false);
  }
  tree_ = tree;
  if (!is_other && next == layout_) return;
  layout_ = std::move(next);
  setMinimumHeight(qRound(field().top() + kNear +
                          (relay_size_.height() + 5) * std::max<double>(4, layout_.leaves.size())));
  choose(chosen_);
}

void PathPicture::launch(const PathTree& next, bool is_outward) {
  QRandomGenerator& random = *QRandomGenerator::global();
  const auto cells = is_outward ? &PathBranch::cells_sent : &PathBranch::cells_received;
  for (const int branch : dots_between(tree_, next, cells, random.generateDouble())) {
    if (dots_.size() < kMostInFlight)
      dots_.push_back({branch, is_outward, clock_.elapsed() + random.bounded(kLaunchMs)});
  }
  if (!dots_.empty() && !frames_.isActive()) frames_.start();
}

void PathPicture::advance() {
  const qint64 now = clock_.elapsed();
  const auto repaint_around = [this](const Dot& dot) {
    if (dot.at) update(QRect{dot.at->toPoint() - QPoint{9, 9}, QSize{18, 18}});
  };
  for (Dot& dot : dots_) {
    repaint_around(dot);
    dot.at = place_of(dot, now);
    repaint_around(dot);
  }
  std::erase_if(dots_, [now](const Dot& dot) { return now >= dot.start_ms + kFlightMs; });
  if (dots_.empty()) frames_.stop();
}

std::optional<QPointF> PathPicture::place_of(const Dot& dot, qint64 now) const {
  const double done = static_cast<double>(now - dot.start_ms) / kFlightMs;
  if (done <= 0 || done >= 1 || dot.branch >= std::ssize(routes_) || routes_[dot.branch].isEmpty())
    return std::nullopt;
  const QPolygonF& route = routes_[dot.branch];
  return route[qRound((dot.is_outward ? done : 1 - done) * static_cast<double>(route.size() - 1))];
}

void PathPicture::choose(int node) {
  chosen_ = node;
  tell_chosen_(node < 0 ? nullptr : &layout_.nodes[node]);
  redraw();
}

void PathPicture::redraw() {
  lines_ = nodes_ = {};
  update();
}

void PathPicture::resizeEvent(QResizeEvent* /*event*/) { redraw(); }
void PathPicture::changeEvent(QEvent* /*event*/) { redraw(); }

void PathPicture::hideEvent(QHideEvent* /*event*/) {
  frames_.stop();
  dots_.clear();
  tree_.key.clear();  // Or all the cells of the meantime would be drawn at once.
}

void PathPicture::mouseMoveEvent(QMouseEvent* event) {
  int under = -1;
  for (int index = 0; index < std::ssize(layout_.nodes); ++index) {
    if (box_of(layout_.nodes[index]).contains(event->position())) under = index;
  }
  if (under != chosen_) choose(under);
}

void PathPicture::keyPressEvent(QKeyEvent* event) {
  const int key = event->key();
  const int count = static_cast<int>(layout_.nodes.size());
  if (count == 0 || key < Qt::Key_Left || key > Qt::Key_Down) return QWidget::keyPressEvent(event);
  if (chosen_ < 0) return choose(0);
  const PathNode& from = layout_.nodes[chosen_];
  const int column = from.column + (key == Qt::Key_Right ? 1 : key == Qt::Key_Left ? -1 : 0);
  int nearest = chosen_;
  double least = 2;
  for (int index = 0; index < count; ++index) {
    const double drop = layout_.nodes[index].height - from.height;
    const bool is_wrong_way = (key == Qt::Key_Up && drop >= 0) || (key == Qt::Key_Down && drop <= 0);
    if (layout_.nodes[index].column != column || is_wrong_way || std::abs(drop) >= least) continue;
    least = std::abs(drop);
    nearest = index;
  }
  choose(nearest);
}

QRectF PathPicture::field() const { return QRectF{rect()}.adjusted(0, 2 * text_line() + kApart, 0, -kTight); }

QRectF PathPicture::box_of(const PathNode& node) const {
  const QRectF area = field().adjusted(kEndRoom - kApart, 0, kApart - kEndRoom, 0);
  // The last gap is the widest, as every branch meets there.
  const double gap = (area.width() - layout_.columns * relay_size_.width()) / (layout_.columns + 1.3);
  const QPointF corner{area.left() + gap + node.column * (gap + relay_size_.width()),
                       area.top() + node.height * area.height() - relay_size_.height() / 2};
  return {corner.toPoint(), relay_size_};
}

QRectF PathPicture::end_box(bool is_far) const {
  const double centre = is_far ? width() - kEndRoom / 2 : kEndRoom / 2;
  return {centre - kEndSize / 2, field().center().y() - kEndSize / 2, kEndSize, kEndSize};
}

QPainterPath PathPicture::line_into(const PathNode& node) const {
  return s_curve(right_of(node.parent < 0 ? end_box(false) : box_of(layout_.nodes[node.parent])),
                 left_of(box_of(node)));
}

QPainterPath PathPicture::line_out_of(const PathNode& leaf) const {
  return s_curve(right_of(box_of(leaf)), left_of(end_box(true)));
}

bool PathPicture::leads_to_chosen(int node) const {
  int on_way = chosen_;
  while (on_way > node) on_way = layout_.nodes[on_way].parent;
  return on_way == node;
}

// As points at equal distances, so that a frame only looks them up.
void PathPicture::trace_routes() {
  constexpr int kPoints = 160;
  routes_.clear();
  for (const int leaf : layout_.leaves) {
    // A probe turns back at the outer.
    QPainterPath route = tree_.purpose == "standby" ? QPainterPath{box_of(layout_.nodes[leaf]).center()}
                                                    : line_out_of(layout_.nodes[leaf]).toReversed();
    for (int node = leaf; node >= 0; node = layout_.nodes[node].parent)
      route.connectPath(line_into(layout_.nodes[node]).toReversed());
    const QPolygonF corners = route.toReversed().toSubpathPolygons().value(0);
    const double stride = route.length() / kPoints;
    QPolygonF& points = routes_.emplace_back();
    double ahead = 0;
    for (qsizetype i = 1; i < corners.size() && stride > 0; ++i) {
      const QLineF piece{corners[i - 1], corners[i]};
      while (ahead < piece.length()) {
        points << piece.pointAt(ahead / piece.length());
        ahead += stride;
      }
      ahead -= piece.length();
    }
  }
}

void PathPicture::paint_lines(QPainter& painter) const {
  const Palette& all = colours();
  for (int index = 0; index < std::ssize(layout_.nodes); ++index) {
    const PathNode& node = layout_.nodes[index];
    const QColor colour = mixed(all.card, all.accent, leads_to_chosen(index) ? 0.8 : 0.3);
    painter.strokePath(line_into(node), node.is_up ? QPen{colour, 1.5 + 11 * std::min(node.weight, 1.0)}
                                                   : QPen{faded(all.bad, 0.7), 1.2, Qt::DashLine});
  }
  for (const int leaf : layout_.leaves) {
    const PathNode& node = layout_.nodes[leaf];
    if (node.is_up && tree_.purpose != "standby")
      painter.strokePath(line_out_of(node), QPen{faded(all.edge, 0.8), 1.5, Qt::DotLine, Qt::RoundCap});
  }
}

void PathPicture::paint_headings(QPainter& painter) const {
  int columns_done = 0;
  for (const PathNode& node : layout_.nodes) {
    if (node.column != columns_done) continue;
    ++columns_done;
    const auto [title, text] = heading_of(node.hop.role);
    const QRectF line{box_of(node).left() - 20, kTight, relay_size_.width() + 40, text_line()};
    write_in(painter, line, Qt::AlignCenter, Type::kCaption, Tone::kPlain, title);
    write_in(painter, line.translated(0, text_line()), Qt::AlignCenter, Type::kTiny, Tone::kMuted, text);
  }
  if (tree_.purpose == "exit" || tree_.purpose == "standby") return;
  const QRectF line{width() - 1.5 * kEndRoom, kTight, 1.5 * kEndRoom, text_line()};
  write_in(painter, line, Qt::AlignCenter, Type::kCaption, Tone::kPlain, Text::tr("Their side"));
  write_in(painter, line.translated(0, text_line()), Qt::AlignCenter, Type::kTiny, Tone::kMuted,
           Text::tr("has its own tree"));
}

void PathPicture::paint_relay(QPainter& painter, int index) const {
  const Palette& all = colours();
  const PathNode& node = layout_.nodes[index];
  const QRectF box = box_of(node);
  const QColor outline = index == chosen_ ? all.ink
                         : node.is_up     ? mixed(all.line, all.accent, 0.2)
                                          : faded(all.bad, 0.7);
  paint_panel(painter, box, kControlRadius, node.is_up ? all.raised : all.card, outline);
  const QRectF line{box.left() + 9, box.top() + 4, box.width() - 18, text_line()};
  write_in(painter, line, Qt::AlignLeft | Qt::AlignVCenter, Type::kCaption,
           node.is_up ? Tone::kPlain : Tone::kMuted, node.hop.relay.left(6));
  if (node.is_up) {
    write_in(painter, line, Qt::AlignRight | Qt::AlignVCenter, Type::kCaption, Tone::kAccent,
             percent_text(node.hop.share));
  }
  const Tone tone = !node.is_up ? Tone::kBad : node.hop.loss > 0.1 ? Tone::kWarning : Tone::kMuted;
  write_in(painter, line.translated(0, text_line() - 1), Qt::AlignLeft | Qt::AlignVCenter, Type::kTiny, tone,
           figures_of(node));
}

void PathPicture::paint_end(QPainter& painter, bool is_far) const {
  const Palette& all = colours();
  const QRectF box = end_box(is_far);
  const auto [icon, name] = !is_far                      ? std::pair{Icon::kLaptop, Text::tr("You")}
                            : tree_.purpose == "exit"    ? std::pair{Icon::kGlobe, Text::tr("Exit")}
                            : tree_.purpose == "service" ? std::pair{Icon::kGlobe, Text::tr("Visitors")}
                            : tree_.purpose == "standby" ? std::pair{Icon::kDots, Text::tr("No peer")}
                                                         : std::pair{Icon::kServer, Text::tr("Peer")};
  paint_panel(painter, box, kEndSize / 2, is_far ? all.raised : all.accent, is_far ? all.edge : all.accent);
  paint_icon(painter, icon, box.adjusted(12, 12, -12, -12), is_far ? all.ink : all.on_accent);
  write_in(painter, {box.center().x() - kEndRoom / 2, box.bottom() + kTight, kEndRoom, text_line()},
           Qt::AlignCenter, Type::kCaption, Tone::kPlain, name);
}

void PathPicture::paint_nodes(QPainter& painter) const {
  paint_headings(painter);
  for (int index = 0; index < std::ssize(layout_.nodes); ++index) paint_relay(painter, index);
  paint_end(painter, false);
  paint_end(painter, true);
}

void PathPicture::paint_dots(QPainter& painter) const {
  painter.setPen(Qt::NoPen);
  for (const Dot& dot : dots_) {
    if (!dot.at) continue;
    const QPointF at = *dot.at;
    const QColor colour = dot.is_outward ? colours().good : colours().accent;
    painter.setBrush(faded(colour, 0.22));
    painter.drawEllipse(at, 6.5, 6.5);
    painter.setBrush(colour);
    if (dot.is_outward) {
      painter.drawRect(QRectF{at.x() - 2.75, at.y() - 2.75, 5.5, 5.5});
    } else {
      painter.drawEllipse(at, 3.2, 3.2);
    }
  }
}

QPixmap PathPicture::layer(void (PathPicture::*paint)(QPainter&) const) const {
  QPixmap picture{size() * devicePixelRatioF()};
  picture.setDevicePixelRatio(devicePixelRatioF());
  picture.fill(Qt::transparent);
  QPainter painter{&picture};
  painter.setRenderHint(QPainter::Antialiasing);
  (this->*paint)(painter);
  return picture;
}

void PathPicture::paintEvent(QPaintEvent* /*event*/) {
  if (lines_.isNull() || lines_.devicePixelRatio() != devicePixelRatioF()) {
    lines_ = layer(&PathPicture::paint_lines);
    nodes_ = layer(&PathPicture::paint_nodes);
    trace_routes();
  }
  QPainter painter{this};
  painter.setRenderHint(QPainter::Antialiasing);
  painter.drawPixmap(0, 0, lines_);
  paint_dots(painter);
  painter.drawPixmap(0, 0, nodes_);
  paint_focus(painter, *this, kControlRadius);
}

}  // namespace spindrift::gui
