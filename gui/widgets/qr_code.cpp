#include "gui/widgets/qr_code.hpp"

#include <qrencode.h>

#include <memory>

#include "gui/widgets/surfaces.hpp"

namespace spindrift::gui {
namespace {

QImage qr_modules(const QString& text) {
  constexpr int kQuietZone = 4;
  const std::unique_ptr<QRcode, decltype(&QRcode_free)> code{
      QRcode_encodeString8bit(text.toUtf8().constData(), 0, QR_ECLEVEL_M), QRcode_free};
  const int side = code ? code->width : 0;
  QImage image{side + 2 * kQuietZone, side + 2 * kQuietZone, QImage::Format_RGB32};
  image.fill(Qt::white);
  for (int at = 0; at < side * side; ++at) {
    if ((code->data[at] & 1U) != 0)
      image.setPixelColor(kQuietZone + at % side, kQuietZone + at / side, Qt::black);
  }
  return image;
}

}  // namespace

QWidget* qr_code(const QString& text, int size) {
  auto* canvas = new Canvas{[modules = qr_modules(text)](QPainter& painter, const QRectF& box) {
    paint_panel(painter, box, kCardRadius, Qt::white, colours().line);
    // A whole number of pixels for each module.
    const int side = static_cast<int>(box.width() - kNear) / modules.width() * modules.width();
    const int corner = (static_cast<int>(box.width()) - side) / 2;
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.drawImage(QRect{corner, corner, side, side}, modules);
  }};
  canvas->setFixedSize(size, size);
  canvas->setAccessibleName(Text::tr("QR code of %1").arg(text));
  return canvas;
}

}  // namespace spindrift::gui
