#include "limiter/sandbox/events.h"

#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"

namespace limiter::sandbox {
namespace {

std::string BigEndian(size_t value, int bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
  return out;
}

std::string WithCrc32(const std::string& bytes) {
  uint32_t crc = ~uint32_t{0};
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0xEDB88320);
  }
  return bytes + BigEndian(~crc, 4);
}

std::string AwsHeader(const std::string& name, const std::string& value) {
  constexpr int kStringType = 7;
  return absl::StrCat(BigEndian(name.size(), 1), name,
                      BigEndian(kStringType, 1), BigEndian(value.size(), 2),
                      value);
}

std::string AwsFrame(const std::string& kind, const std::string& type,
                     const std::string& json) {
  constexpr size_t kOverhead = 16;  // Two lengths and two checksums.
  const std::string headers = AwsHeader(":" + kind + "-type", type) +
                              AwsHeader(":content-type", "application/json") +
                              AwsHeader(":message-type", kind);
  const std::string prelude =
      WithCrc32(BigEndian(kOverhead + headers.size() + json.size(), 4) +
                BigEndian(headers.size(), 4));
  return WithCrc32(prelude + headers + json);
}

}  // namespace

std::string DataEvent(const std::string& data) {
  return absl::StrCat("data: ", data, "\n\n");
}

std::string TypedEvent(const std::string& type, const std::string& members) {
  return absl::StrCat(
      "event: ", type, "\n",
      DataEvent(absl::StrCat(R"({"type":")", type, "\"",
                             members.empty() ? "" : ",", members, "}")));
}

std::string AwsEvent(const std::string& type, const std::string& json) {
  return AwsFrame("event", type, json);
}

std::string AwsException(const std::string& type, const std::string& json) {
  return AwsFrame("exception", type, json);
}

}  // namespace limiter::sandbox
