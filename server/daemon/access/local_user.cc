#include "server/daemon/access/local_user.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <pwd.h>

#include <array>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/common/mutex.h"
#include "proto/common/unique_fd.h"
#include "proto/common/unix_socket.h"

namespace kiln {
namespace {

// The number after the last colon.
int LastNumber(const std::string& peer) {
  int number = 0;
  return absl::SimpleAtoi(peer.substr(peer.rfind(':') + 1), &number) ? number : -1;
}

// Looks the caller's own socket up, as `ss` does.
std::optional<uid_t> UserOfTcpPeer(const std::string& peer, const Address& listening) {
  const int family = peer.starts_with("ipv6") ? AF_INET6 : AF_INET;
  const char* loopback = family == AF_INET6 ? "::1" : "127.0.0.1";
  const std::string own_host = listening.host == "localhost" ? loopback : listening.BareHost();

  struct {
    nlmsghdr header;
    inet_diag_req_v2 socket;
  } question = {};
  question.header.nlmsg_len = sizeof(question);
  question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.socket.sdiag_family = family;
  question.socket.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.socket.id;
  id.idiag_sport = htons(LastNumber(peer));
  id.idiag_dport = htons(listening.port);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  if (inet_pton(family, HostOfPeer(peer).c_str(), id.idiag_src) != 1 ||
      inet_pton(family, own_host.c_str(), id.idiag_dst) != 1) {
    return std::nullopt;
  }

  struct {
    nlmsghdr header;
    inet_diag_msg socket;
  } answer = {};
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  // A socket that its process has closed lingers, and is then shown as root's.
  if (send(kernel.get(), &question, sizeof(question), 0) != sizeof(question) ||
      recv(kernel.get(), &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      answer.socket.idiag_state != TCP_ESTABLISHED || answer.socket.idiag_inode == 0) {
    return std::nullopt;
  }
  return answer.socket.idiag_uid;
}

}  // namespace

std::optional<uid_t> UserOfPeer(const std::string& peer, const Address& listening) {
  // The Acceptor sees to it that a Unix connection is called "fd:N".
  if (peer.starts_with("fd:")) return UserOfUnixPeer(LastNumber(peer));
  return UserOfTcpPeer(peer, listening);
}

std::string UserName(uid_t user) {
  // The database may be across a network.
  struct Names {
    Mutex mutex;
    std::map<uid_t, std::string> by_user KILN_GUARDED_BY(mutex);
  };
  static Names& known = *new Names;
  const MutexLock lock(known.mutex);
  std::string& name = known.by_user[user];
  if (!name.empty()) return name;
  std::array<char, 4096> text;
  passwd entry = {};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, text.data(), text.size(), &found);
  return name = found != nullptr ? entry.pw_name : absl::StrCat("uid-", user);
}

std::string HostOfPeer(const std::string& peer) {
  // As in "ipv4:192.0.2.1:5000" and "ipv6:%5B::1%5D:5000".
  const size_t start = peer.find(':') + 1;
  return absl::StrReplaceAll(peer.substr(start, peer.rfind(':') - start),
                             {{"%5B", ""}, {"%5D", ""}});
}

}  // namespace kiln
