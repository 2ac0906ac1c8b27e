target_sources(kiln_targets PRIVATE
  address_spaces.cc amdgpu.cc device_controls.cc gpu.cc hsaco.cc merge_notes.cc
  occupancy.cc search_settings.cc)
# hsaco.cc explains it.
target_link_options(kiln_targets INTERFACE -Wl,--wrap=open)
