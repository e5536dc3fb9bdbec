#pragma once

#include "runtime/device/Device.h"

namespace tensmith::runtime {

Status createCudaDevice(size_t ordinal, std::unique_ptr<Device> &device);
Status createHipDevice(size_t ordinal, std::unique_ptr<Device> &device);
void listCudaDevices(DeviceVisitor visit, void *user);
void listHipDevices(DeviceVisitor visit, void *user);

} // namespace tensmith::runtime
