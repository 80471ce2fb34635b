"""Schedules graphs as launches of the kernels in opencl/, and finds the devices to run them."""
