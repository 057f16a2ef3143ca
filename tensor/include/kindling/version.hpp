#pragma once

/// For `#if`, in a program that uses what a later release has added.
#define KINDLING_VERSION_MAJOR 0
#define KINDLING_VERSION_MINOR 1
#define KINDLING_VERSION_PATCH 0
