// Finds an archive's members. Their sizes come from the directory, since a local header's may be absent or saturated.

#include <algorithm>
#include <cstring>

#include "src/files/zip.hpp"
#include "src/files/zip_records.hpp"

namespace kindling::detail::zip {
namespace {

[[noreturn]] void reject_directory() { reject("it is damaged: its zip directory is inconsistent"); }

std::string read_bytes(const InputFile& file, std::uint64_t position, std::size_t count) {
  if (position > file.size() || count > file.size() - position) reject_directory();
  std::string bytes(count, '\0');
  file.read(position, bytes.data(), count);
  return bytes;
}

/// Takes bytes off the front of `rest`.
std::string_view take(std::string_view& rest, std::size_t count) {
  if (count > rest.size()) reject_directory();
  return std::exchange(rest, rest.substr(count)).substr(0, count);
}

template <class Record>
Record take(std::string_view& rest) {
  Record record;
  std::memcpy(static_cast<void*>(&record), take(rest, sizeof record).data(), sizeof record);
  return record;
}

template <class Record>
Record read_record(const InputFile& file, std::uint64_t position) {
  const std::string bytes = read_bytes(file, position, sizeof(Record));
  std::string_view rest = bytes;
  return take<Record>(rest);
}

/// What the records at the end of an archive say of its directory.
struct Ending {
  std::uint64_t position;  ///< of the first of them
  std::uint64_t members;
  std::uint64_t directory_position;
  std::uint64_t directory_bytes;
  std::string comment;
};

/// Only a comment follows `End`, which is the record whose comment reaches exactly to the end of the file.
Ending find_end(const InputFile& file) {
  const std::size_t tail_bytes = std::min<std::uint64_t>(file.size(), sizeof(End) + max_text_bytes);
  const std::string tail = read_bytes(file, file.size() - tail_bytes, tail_bytes);
  for (std::size_t length = sizeof(End); length <= tail_bytes; ++length) {
    std::string_view rest = std::string_view(tail).substr(tail_bytes - length);
    if (const auto end = take<End>(rest); has_signature(end) && end.comment_length == rest.size()) {
      return {file.size() - length, end.members, end.directory_position, end.directory_bytes, std::string(rest)};
    }
  }
  if (!std::string_view("PK").starts_with(read_bytes(file, 0, std::min<std::size_t>(tail_bytes, 2)))) {
    reject("it is not a .npz file, which is a zip archive");
  }
  reject("it is truncated or damaged: it does not end with a zip directory");
}

Ending read_ending(const InputFile& file) {
  Ending ending = find_end(file);
  if (ending.position < sizeof(End64Locator)) return ending;
  const auto locator = read_record<End64Locator>(file, ending.position - sizeof(End64Locator));
  if (!has_signature(locator)) return ending;
  const auto end = read_record<End64>(file, locator.position);
  if (!has_signature(end)) reject_directory();
  return {locator.position, end.members, end.directory_position, end.directory_bytes, std::move(ending.comment)};
}

/// The contents of the zip64 field among some extra fields; empty if there is none.
std::string_view zip64_field(std::string_view extra) {
  while (extra.size() >= sizeof(ExtraField)) {
    const auto field = take<ExtraField>(extra);
    const std::string_view contents = take(extra, field.length);
    if (field.id == ExtraField::zip64_id) return contents;
  }
  return {};
}

/// Where a member's contents start, which only its local header can tell.
std::uint64_t find_contents(const InputFile& file, const Member& member) {
  const auto header = read_record<LocalHeader>(file, member.header_position);
  const std::uint64_t name_position = member.header_position + sizeof header;
  if (!has_signature(header) || read_bytes(file, name_position, header.member.name_length) != member.name) {
    reject("it is damaged: ", printable(member.name), " is not where its zip directory says");
  }
  return name_position + header.member.name_length + header.member.extra_length;
}

Member take_member(std::string_view& entries) {
  const auto entry = take<DirectoryEntry>(entries);
  if (!has_signature(entry)) reject_directory();
  Member member{.name = std::string(take(entries, entry.member.name_length)), .crc = entry.member.crc};
  std::string_view zip64 = zip64_field(take(entries, entry.member.extra_length));
  take(entries, entry.comment_length);

  const auto widened = [&](std::uint32_t number) -> std::uint64_t {
    if (number == moved_to_zip64) return take<U64>(zip64);
    return number;
  };
  member.bytes = widened(entry.member.bytes);
  member.stored_bytes = widened(entry.member.stored_bytes);
  member.header_position = widened(entry.header_position);

  const std::uint16_t method = entry.member.method;
  member.is_deflated = method == deflate_method;
  if ((entry.member.flags & encrypted_flag) != 0) reject(printable(member.name), " is encrypted");
  if (!member.is_deflated && method != stored_method) {
    reject(printable(member.name), " is compressed by zip's method ", method, ", and Kindling reads only deflate");
  }
  if (!member.is_deflated && member.bytes != member.stored_bytes) reject_directory();
  return member;
}

/// Members that shared their bytes would let a small file fill any memory.
void check_extents(const std::vector<Member>& members, std::uint64_t directory_position) {
  std::vector<const Member*> last_first;
  last_first.reserve(members.size());
  for (const Member& member : members) last_first.push_back(&member);
  std::sort(last_first.begin(), last_first.end(),
            [](const Member* a, const Member* b) { return a->header_position > b->header_position; });

  std::uint64_t next = directory_position;
  std::uint64_t room = max_inflated_bytes;
  for (const Member* member : last_first) {
    if (member->position > next || member->stored_bytes > next - member->position) {
      reject("it is damaged: ", printable(member->name), " overlaps what follows it");
    }
    next = member->header_position;
    if (!member->is_deflated) continue;
    if (member->bytes > room) reject("it inflates to more than the limit of ", max_inflated_bytes >> 30, " GiB");
    room -= member->bytes;
  }
}

}  // namespace

Directory read_directory(const InputFile& file) {
  Ending ending = read_ending(file);
  if (ending.directory_bytes > max_directory_bytes) {
    reject("it gives its zip directory ", ending.directory_bytes, " bytes, and the limit is ", max_directory_bytes);
  }
  if (ending.directory_position + ending.directory_bytes != ending.position) reject_directory();
  const std::string entries = read_bytes(file, ending.directory_position, ending.directory_bytes);

  std::vector<Member> members;
  for (std::string_view rest = entries; !rest.empty();) {
    Member& member = members.emplace_back(take_member(rest));
    member.position = find_contents(file, member);
  }
  if (members.size() != ending.members) reject_directory();
  check_extents(members, ending.directory_position);
  return {std::move(members), std::move(ending.comment)};
}

}  // namespace kindling::detail::zip
