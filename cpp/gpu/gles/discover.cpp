#include "gpu/gles/discover.h"

#include "gpu/fork.h"
#include "gpu/gles/device.h"

namespace lanewise::gpu::gl {
namespace {

struct Candidate {
  std::string name;
  std::function<Handle()> display;
  bool is_software = false;
};

std::vector<Handle> list_devices(const Egl& egl) {
  Int count = 0;
  if (!egl.QueryDevicesEXT(0, nullptr, &count) || count == 0) return {};
  std::vector<Handle> devices(count);
  devices.resize(egl.QueryDevicesEXT(count, devices.data(), &count) ? count : 0);
  return devices;
}

// Those that need no window system come first.
std::vector<Candidate> list_candidates(const Egl& egl) {
  const char* const extensions = egl.QueryString(nullptr, EXTENSIONS);
  const auto has = [&](const char* name) { return has_extension(extensions, name); };
  const auto on_platform = [&](Uint platform, Handle native) {
    return [=, &egl] { return egl.GetPlatformDisplayEXT(platform, native, nullptr); };
  };
  std::vector<Candidate> candidates;
  if (has("EGL_EXT_platform_device") &&
      (has("EGL_EXT_device_base") || has("EGL_EXT_device_enumeration"))) {
    for (const Handle device : list_devices(egl)) {
      candidates.push_back({"EGL device " + std::to_string(candidates.size()),
                            on_platform(PLATFORM_DEVICE_EXT, device),
                            has_extension(egl.QueryDeviceStringEXT(device, EXTENSIONS),
                                          "EGL_MESA_device_software")});
    }
  }
  if (has("EGL_MESA_platform_surfaceless")) {
    candidates.push_back(
        {"the surfaceless platform", on_platform(PLATFORM_SURFACELESS_MESA, nullptr)});
  }
  candidates.push_back({"the default display", [&egl] { return egl.GetDisplay(nullptr); }});
  return candidates;
}

// The first that is hardware, or else the first of all, which is left current.
std::unique_ptr<Context> open_best(const Egl& egl, Discovery& found) {
  std::unique_ptr<Context> best;
  for (const Candidate& candidate : list_candidates(egl)) {
    if (best && (best->properties.kind != "cpu" || candidate.is_software)) continue;
    try {
      const Handle display = candidate.display();
      if (!display) throw std::runtime_error("it has no driver");
      auto context = std::make_unique<Context>(egl, display);
      if (context->properties.driver.find("Mesa") != std::string::npos)
        skip_exit_handlers_if_forked();
      if (!best || context->properties.kind != "cpu") best = std::move(context);
    } catch (const std::runtime_error& error) {
      found.notes.push_back(candidate.name + ": " + error.what());
    }
  }
  if (best) best->make_current();
  return best;
}

}  // namespace

Discovery discover(const std::string& library) {
  refuse_if_forked();
  Discovery found;
  found.attempt([&] {
    auto worker = std::make_unique<Worker>();
    std::unique_ptr<Context> context;
    worker->call([&] {
      const Egl egl(library);
      found.is_loaded = true;
      context = open_best(egl, found);
    });
    if (context) found.devices.push_back(make_device(std::move(worker), std::move(context)));
  });
  return found;
}

}  // namespace lanewise::gpu::gl
