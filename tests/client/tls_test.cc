// The client against a TLS server whose certificate names 127.0.0.1 alone.

#include <gtest/gtest.h>
#include <httplib.h>

#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "limiter/client/client.h"

namespace limiter {
namespace {

class TlsTest : public testing::Test {
 protected:
  void SetUp() override {
    server_.Post("/",
                 [this](const httplib::Request& in, httplib::Response& out) {
                   const std::lock_guard lock(mutex_);
                   client_ports_.insert(in.remote_port);
                   out.set_content("{}", "application/json");
                 });
    port_ = server_.bind_to_any_port("127.0.0.1");
    ASSERT_GT(port_, 0);
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  void TearDown() override { server_.stop(); }

  Response PostThrice(const std::string& host, const std::string& ca_file) {
    const auto client = Client::Create(
        {.base_url = "https://" + host + ":" + std::to_string(port_),
         .ca_file = ca_file});
    Response last;
    for (int i = 0; i < 3; ++i) last = (*client)->Post({.cost = Cost()});
    return last;
  }

  size_t Connections() {
    const std::lock_guard lock(mutex_);
    return client_ports_.size();
  }

 private:
  httplib::SSLServer server_{CERTIFICATE, PRIVATE_KEY};
  int port_ = 0;
  std::mutex mutex_;
  std::set<int> client_ports_;
  std::jthread thread_;
};

TEST_F(TlsTest, TrustedServerGetsEveryCallOnOneConnection) {
  EXPECT_EQ(PostThrice("127.0.0.1", CERTIFICATE).status, absl::OkStatus());
  EXPECT_EQ(Connections(), 1);
}

TEST_F(TlsTest, UnknownAuthorityGetsNothingAndIsNotRetried) {
  const Response response = PostThrice("127.0.0.1", "");
  EXPECT_TRUE(absl::IsUnauthenticated(response.status)) << response.status;
  EXPECT_EQ(response.report.attempts, 1);
  EXPECT_EQ(Connections(), 0);
}

TEST_F(TlsTest, CertificateForAnotherNameGetsNothing) {
  EXPECT_TRUE(
      absl::IsUnauthenticated(PostThrice("localhost", CERTIFICATE).status));
  EXPECT_EQ(Connections(), 0);
}

}  // namespace
}  // namespace limiter
