#include "lakewake/base/random.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "lakewake/base/bytes.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"

namespace lakewake {

uint64_t RandomBits() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

std::string RandomUuid() {
  std::string bytes = LittleEndianBytes(RandomBits()) + LittleEndianBytes(RandomBits());
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
  return FormatUuid(bytes);
}

void BackOff(int attempt) { Sleep(std::chrono::microseconds(RandomBits() % (1000 << std::min(attempt, 6)))); }

}  // namespace lakewake
