target_sources(kiln_targets PRIVATE
  address_spaces.cc amdgpu.cc device_controls.cc gpu.cc hsaco.cc kernel_metadata.cc
  merge_notes.cc occupancy_limits.cc search_settings.cc)
# hsaco.cc explains it.
target_link_options(kiln_targets INTERFACE -Wl,--wrap=open)
