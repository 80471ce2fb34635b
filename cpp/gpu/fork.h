// A forked child inherits a driver's state without its threads, and would hang if it used it.
#pragma once

namespace lanewise::gpu {

// To be called before a driver is loaded.
void watch_for_forks();
// Whether this process was forked from one that had loaded a driver.
bool is_forked();
void refuse_if_forked();
// For a driver whose exit handlers join its threads, and so crash in a child. To be called once it
// has registered them. A child then ends before it comes to those, or to any earlier ones.
void skip_exit_handlers_if_forked();

}  // namespace lanewise::gpu
