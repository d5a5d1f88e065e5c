#include "gui/model/user_files.hpp"

#include <unistd.h>

#include <QDir>
#include <QSettings>
#include <QStandardPaths>
#include <QTemporaryFile>
#include <QTextStream>
#include <cstdio>

#include "gui/model/forms.hpp"

namespace spindrift::gui {
namespace {

QString in_config_folder(const char* name) {
  return QStandardPaths::writableLocation(QStandardPaths::GenericConfigLocation) + '/' + name;
}

QString autostart_entry() { return in_config_folder("autostart/spindrift.desktop"); }
QString preferences_file() { return in_config_folder("spindrift/app.ini"); }

QString cannot_write(const QString& path, const QString& cause) {
  return Text::tr("Cannot write %1: %2. Check that the folder is yours and has room.").arg(path, cause);
}

// A desktop entry's Exec line is unescaped twice: as a string, and then as arguments.
QString exec_argument(QString word) {
  for (const char special : {'\\', '"', '`', '$'}) word.replace(special, QString{'\\'} + special);
  return '"' + word.replace('\\', "\\\\").replace('\n', "\\n").replace('%', "%%") + '"';
}

}  // namespace

FileText read_small_file(const QString& path) {
  // Opening a pipe would block.
  if (!QFileInfo{path}.isFile())
    return {{}, Text::tr("%1 is not an ordinary file. Choose another.").arg(path)};
  QFile file{path};
  if (!file.open(QIODevice::ReadOnly))
    return {{}, Text::tr("Cannot read %1: %2. Choose a copy that is yours.").arg(path, file.errorString())};
  const QByteArray bytes = file.read(kLongestPaste + 1);
  if (bytes.size() > kLongestPaste) return {{}, Text::tr("%1 is too large to be the right file.").arg(path)};
  return {QTextStream{bytes}.readAll().remove('\r'), {}};
}

QString write_private_file(const QString& path, const QByteArray& content) {
  QTemporaryFile draft{QFileInfo{path}.absolutePath() + "/.spindrift-XXXXXX"};  // Made with mode 0600.
  if (!draft.open() || draft.write(content) != content.size() || !draft.flush())
    return cannot_write(path, draft.errorString());
  const QByteArray from = QFile::encodeName(draft.fileName());
  if (fsync(draft.handle()) != 0 || std::rename(from.constData(), QFile::encodeName(path).constData()) != 0)
    return cannot_write(path, qt_error_string());
  draft.setAutoRemove(false);
  return {};
}

bool starts_at_login() { return QFile::exists(autostart_entry()); }

QString set_start_at_login(bool wanted, const QStringList& command) {
  QFile entry{autostart_entry()};
  if (!wanted)
    return !entry.exists() || entry.remove() ? "" : cannot_write(entry.fileName(), entry.errorString());
  QString text = "[Desktop Entry]\nType=Application\nName=Spindrift\nIcon=spindrift\nExec=";
  for (const QString& word : command) text += exec_argument(word) + ' ';
  QDir{}.mkpath(QFileInfo{entry}.absolutePath());
  return write_private_file(entry.fileName(), (text.trimmed() + '\n').toUtf8());
}

QString preference(const char* key, const QString& usual) {
  return QSettings{preferences_file(), QSettings::IniFormat}.value(key, usual).toString();
}

QString set_preference(const char* key, const QString& value) {
  QSettings settings{preferences_file(), QSettings::IniFormat};
  settings.setValue("version", 1);
  settings.setValue(key, value);
  settings.sync();
  return settings.status() == QSettings::NoError ? ""
                                                 : cannot_write(preferences_file(), Text::tr("not saved"));
}

}  // namespace spindrift::gui
