// Where a call comes from, and what it may do.
#pragma once

#include <string>
#include <vector>

#include "server/daemon/queue/shares.h"

namespace kiln {

// Each may do all that those before it may.
enum class Role { kReadOnly, kReadWrite, kAdmin };

struct Origin {
  std::string request_id;
  // The first part is a token's name, a certificate's, a user's or a host. The rest is the caller's
  // word.
  CallerName caller;
  // For a call from this machine.
  std::string user;
  // Calls share incremental units only if this is equal. One process compiles many units of a
  // module, so a caller who takes it over can forge any of them.
  std::string unit_scope;
  // Whose records it may read. A record is its writer's word, so these are the caller's own, if it
  // is known well enough to have any, and then those that the operator shares.
  std::vector<std::string> record_scopes = {};
  bool has_own_records = false;
  Role role = Role::kReadOnly;

  // Whether anything that this call compiles may be kept, or given to another caller.
  bool may_write() const { return role != Role::kReadOnly; }
  // If so, they go to the first of record_scopes.
  bool may_store_records() const { return may_write() && has_own_records; }
};

}  // namespace kiln
