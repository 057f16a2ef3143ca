#include <zlib.h>

#include <algorithm>
#include <limits>

#include "src/files/zip.hpp"
#include "src/files/zip_records.hpp"

namespace kindling::detail::zip {
namespace {

template <class Field>
Field saturated(std::uint64_t number) {
  return static_cast<Field>(std::min<std::uint64_t>(number, std::numeric_limits<Field>::max()));
}

/// A member's `LocalHeader` or `DirectoryEntry`, with its name and the numbers of its zip64 field.
template <class Record>
std::string record_of(const Member& member, std::initializer_list<std::uint64_t> numbers) {
  std::string extra = bytes_of(ExtraField{.length = static_cast<std::uint16_t>(numbers.size() * sizeof(U64))});
  for (const std::uint64_t number : numbers) extra += bytes_of(number);
  const Record record{.member = {.crc = member.crc,
                                 .name_length = static_cast<std::uint16_t>(member.name.size()),
                                 .extra_length = static_cast<std::uint16_t>(extra.size())}};
  return bytes_of(record) + member.name + extra;
}

std::string local_header(const Member& member) { return record_of<LocalHeader>(member, {member.bytes, member.bytes}); }

}  // namespace

void Writer::begin_member(std::string name) {
  if (name.size() > max_text_bytes || name.find('\0') != std::string::npos) {
    reject("zip cannot hold the name ", printable(name), ": it has a zero, or more than ", max_text_bytes, " bytes");
  }
  member_ = {.name = std::move(name), .header_position = file_.size()};
  file_.append(local_header(member_));
}

void Writer::append(std::span<const std::byte> bytes) {
  member_.crc =
      static_cast<std::uint32_t>(crc32_z(member_.crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  member_.bytes += bytes.size();
  file_.append(bytes);
}

void Writer::end_member() {
  file_.overwrite(member_.header_position, local_header(member_));
  directory_ += record_of<DirectoryEntry>(member_, {member_.bytes, member_.bytes, member_.header_position});
  ++count_;
}

void Writer::finish(std::string_view comment) {
  const std::uint64_t position = file_.size();
  const std::uint64_t bytes = directory_.size();
  if (bytes > max_directory_bytes) reject("its names take ", bytes, " bytes, and the limit is ", max_directory_bytes);
  file_.append(directory_);
  if (count_ > 0) {  // NumPy knows an empty archive by its starting with End.
    file_.append(bytes_of(
        End64{.members_on_disk = count_, .members = count_, .directory_bytes = bytes, .directory_position = position}));
    file_.append(bytes_of(End64Locator{.position = position + bytes}));
  }
  file_.append(bytes_of(End{.members_on_disk = saturated<std::uint16_t>(count_),
                            .members = saturated<std::uint16_t>(count_),
                            .directory_bytes = saturated<std::uint32_t>(bytes),
                            .directory_position = saturated<std::uint32_t>(position),
                            .comment_length = static_cast<std::uint16_t>(comment.size())}));
  file_.append(comment);
}

}  // namespace kindling::detail::zip
