// Each command has a file of its name, with its flags and what it does.
#pragma once

#include "cli/flags/flags.h"

namespace iolens {

extern const CommandSpec kStatusCommand;
extern const CommandSpec kReportCommand;
extern const CommandSpec kExplainCommand;
extern const CommandSpec kThreadsCommand;
extern const CommandSpec kTimelineCommand;
extern const CommandSpec kFilesCommand;
extern const CommandSpec kSlowCommand;
extern const CommandSpec kTopCommand;
extern const CommandSpec kDiffCommand;
extern const CommandSpec kExportCommand;
extern const CommandSpec kWatchCommand;
extern const CommandSpec kLatencyCommand;
extern const CommandSpec kLocksCommand;
extern const CommandSpec kAlertsCommand;
extern const CommandSpec kRecordCommand;

// In the order of --help.
inline constexpr std::array kCommands = {
    &kStatusCommand, &kReportCommand,  &kExplainCommand, &kThreadsCommand, &kTimelineCommand,
    &kFilesCommand,  &kSlowCommand,    &kTopCommand,     &kDiffCommand,    &kExportCommand,
    &kWatchCommand,  &kLatencyCommand, &kLocksCommand,   &kAlertsCommand,  &kRecordCommand};

}  // namespace iolens
