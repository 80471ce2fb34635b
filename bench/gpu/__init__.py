"""The race on a device with memory and a queue of its own: `lanewise bench --device opencl`."""
