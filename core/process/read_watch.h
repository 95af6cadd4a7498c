#pragma once

#include <filesystem>

// A graph can compute the names of its files, so only a run shows that it reads one that is about
// to be overwritten.
namespace headrace {

void watch_for_reads(const std::filesystem::path& output);

/// Cheap while no file is watched.
void note_read(const std::filesystem::path& file);

/// Ends the watch of `output`, if there is one, and tells whether it was read meanwhile.
bool end_watch_for_reads(const std::filesystem::path& output);

}  // namespace headrace
