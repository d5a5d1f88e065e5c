#pragma once

#include "gui/screens/screen.hpp"

namespace spindrift::gui {

void publish_service(QWidget* parent, const Desk& desk, const std::vector<HostedService>& existing);
void show_address(QWidget* parent, const HostedService& service);
void admit_clients(QWidget* parent, const Desk& desk, const HostedService& service);
// This client's key for someone else's private service.
void show_client_key(QWidget* parent, const Desk& desk);

}  // namespace spindrift::gui
