#include "cli/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <type_traits>

#include "cli/choices.h"
#include "cli/completion.h"
#include "diagnostics/catalogue.h"
#include "driver/commands.h"
#include "driver/overwrite_guard.h"
#include "lsp/standard_streams.h"
#include "support/files.h"
#include "toolchain/process.h"

namespace opc::cli {
namespace {

using namespace opc::driver;

constexpr const char* kNoCommand = "a command is needed; `opc --help` lists them";

bool terminalWantsColour() {
  return isatty(STDERR_FILENO) != 0 && toolchain::environmentVariable("NO_COLOR").empty() &&
         toolchain::environmentVariable("TERM") != "dumb";
}

// An option with one value; given again, the last one counts.
CLI::Option* addValue(CLI::App& app, const std::string& name, const std::string& placeholder, const std::string& help,
                      const std::function<void(const std::string&)>& store) {
  CLI::Option* option = app.add_option_function<std::string>(name, store, help)->type_name(placeholder);
  return option->get_positional() ? option : option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

CLI::Option* addPath(CLI::App& app, const std::string& name, const std::string& placeholder, const std::string& help,
                     std::filesystem::path& path) {
  return addValue(app, name, placeholder, help, [&path, name](const std::string& text) {
    if (text.empty()) throw EnvironmentError(fmt::format("the path for {} is empty", name));
    path = text;
  });
}

// As an option it takes one value each time, so that it never swallows a positional argument.
template <class T>
CLI::Option* addList(CLI::App& app, const std::string& name, const std::string& placeholder, const std::string& help,
                     std::vector<T>& list) {
  const auto store = [&list](const std::vector<std::string>& texts) { list.assign(texts.begin(), texts.end()); };
  return app.add_option_function<std::vector<std::string>>(name, store, help)
      ->type_name(placeholder)
      ->allow_extra_args(name[0] != '-');  // CLI11 2.1 gives a positional only one word without it
}

// Moves an expression that starts with a minus behind `--`, where it is not taken for an option.
void shieldExpression(std::vector<std::string>& arguments) {
  for (auto word = arguments.begin() + 1; word != arguments.end(); ++word) {
    if (*word == "--") return;
    if (!word->starts_with('-') || word[-1] == "-f" || word[-1] == "--file") continue;
    if (*word == "-f" || *word == "-h" || *word == "-W" || *word == "-Werror") continue;
    if (word->starts_with("--") && std::isalpha(static_cast<unsigned char>((*word)[2])) != 0) continue;
    std::rotate(word, word + 1, arguments.end());
    arguments.insert(arguments.end() - 1, "--");
    return;
  }
}

// CLI11 would read the folder [id] as a list.
void shieldPaths(std::vector<std::string>& arguments) {
  for (std::string& word : arguments) {
    if (word.starts_with('[') && word.ends_with(']')) word += '/';
  }
}

// A list whose words may also be separated by commas.
template <class T>
void addChoices(CLI::App& app, const std::string& name, const std::string& placeholder, const std::string& help,
                std::vector<T>& list, std::vector<T> (*read)(const std::vector<std::string>&)) {
  const auto store = [&list, read](const std::vector<std::string>& words) { list = read(words); };
  app.add_option_function<std::vector<std::string>>(name, store, help)
      ->type_name(placeholder)
      ->allow_extra_args(false)
      ->delimiter(',');
}

void addDevices(CLI::App& app, DeviceOptions& options, std::string_view devices,
                std::string_view defaultArchitectures) {
  addChoices(app, "--device", "NAME", fmt::format("{} (default: cpu)", devices), options.devices, chooseDevices);
  addChoices(app, "--cuda-arch", "NAME",
             fmt::format("The GPUs to compile for, as in sm_80,sm_90 (default: {})", defaultArchitectures),
             options.cudaArchitectures, chooseArchitectures);
}

template <class Options>
void checkDevices(const Options& options, const Target& target) {
  const bool cuda = options.devices.back() == Device::Cuda;
  if (!cuda && !options.cudaArchitectures.empty()) throw EnvironmentError("--cuda-arch is for CUDA: add --device cuda");
  if (std::is_same_v<Options, RunOptions> && options.devices.size() > 1)
    throw EnvironmentError("a call runs on one device: choose --device cpu or --device cuda");
  if (!cuda || &target == &hostTarget()) return;
  if (!std::is_same_v<Options, GenerateOptions>)
    throw EnvironmentError("an emulator cannot reach the GPU: leave out --target, or --device cuda");
  if (target.name != "amd64" && target.name != "arm64")
    throw EnvironmentError(fmt::format("CUDA has drivers for amd64 and arm64, but not for {}", target.name));
}

template <class Options>
void runGuarded(void (*command)(Session&, const Options&), Session& session, const Options& options) {
  if (std::is_same_v<Options, FmtOptions>) return command(session, options);  // it is meant to rewrite its inputs
  if constexpr (requires { options.devices; }) checkDevices(options, session.target());
  OverwriteGuard guard(session);
  if constexpr (requires { options.kernels; }) session.otherInputs = options.kernels;
  if constexpr (requires { options.depfile; }) guard.expectDepfile(options.depfile);
  command(session, options);
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "opc " OPC_VERSION, "Print the version");
    app_.require_subcommand(0, 1);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->label("REQUIRED", "(required)");
    app_.footer(
        "`opc COMMAND --help` describes a command.\n"
        "Exit status: 0 fine, 1 faulty input, 2 wrong usage or a missing file or tool.");
    addCheck();
    addEval();
    addGenerate();
    addRun();
    addBench();
    addTest();
    addConvert("import", "Turn C++ registrations, OpList text or PyTorch's schemas into the op language",
               importCommand);
    addConvert("export", "Write TensorFlow's OpList text or PyTorch's schemas", exportCommand);
    addCompat();
    addFmt();
    addLanguageServer();
    addLoad();
    addExplain();
    addCompletion();
    for (CLI::App* command : app_.get_subcommands({})) addCommon(*command);
  }

  Request parse(std::vector<std::string> arguments) {
    if (arguments.empty()) throw EnvironmentError(kNoCommand);
    if (arguments.front() == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    if (!arguments.front().starts_with('-')) choose("command", arguments.front(), commandNames());
    const std::string name = arguments.front().starts_with('-') ? "opc" : "opc " + arguments.front();
    if (arguments.front() == "eval") shieldExpression(arguments);
    if (arguments.front() == "check" || arguments.front() == "fmt") shieldPaths(arguments);
    std::reverse(arguments.begin(), arguments.end());  // as CLI11 wants them
    request_.common.colour = terminalWantsColour();
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& answered) {
      std::ostringstream text;
      app_.exit(answered, text);
      return {{}, [text = text.str()](Session& session) { session.print(text); }};
    } catch (const CLI::ParseError& error) {
      throw EnvironmentError(fmt::format("{}; see `{} --help`", error.what(), name));
    }
    if (!request_.command) throw EnvironmentError(kNoCommand);
    finishCommon(name);
    return std::move(request_);
  }

 private:
  void finishCommon(std::string_view name) {
    if (!targets_.empty()) request_.common.targets = chooseTargets(targets_);
    if (request_.common.targets.size() > 1 && !app_.got_subcommand("check") && !app_.got_subcommand("lsp")) {
      throw EnvironmentError(fmt::format("`{}` takes one target; only `opc check` and `opc lsp` take several", name));
    }
    for (const std::string& code : request_.common.silenced) {
      if (catalogueEntry(code).code.severity != Severity::Error) continue;
      throw EnvironmentError(fmt::format("`{}` is an error, and only warnings can be allowed", code));
    }
  }

  Words commandNames() {
    Words names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    return names;
  }

  // The command's parser, and the options for it to fill.
  template <class Options>
  std::pair<CLI::App&, Options&> addCommand(const std::string& name, const std::string& help,
                                            void (*command)(Session&, const Options&)) {
    const auto options = std::make_shared<Options>();
    CLI::App& app = *app_.add_subcommand(name, help)->group("Commands");
    app.callback([this, command, options] {
      request_.command = [command, options](Session& session) { runGuarded(command, session, *options); };
    });
    return {app, *options};
  }

  void addCommon(CLI::App& app) {
    CommonOptions& common = request_.common;
    app.option_defaults()->group("Common options");
    const std::string_view several = app.get_name() == "check" || app.get_name() == "lsp" ? "; several, or all" : "";
    addList(app, "--target", "NAME",
            fmt::format("{}{} (default: {})", fmt::join(targetNames(), ", "), several, hostTarget().name), targets_)
        ->delimiter(',');
    addValue(app, "--format", "FORMAT", "text (default), json or sarif",
             [&](const std::string& word) { common.format = static_cast<Format>(choose("format", word, kFormats)); });
    addValue(app, "-W", "error", "-Werror: treat warnings as errors", [&](const std::string& word) {
      choose("option", "-W" + word, {"-Werror"});
      common.warningsAreErrors = true;
    });
    addList(app, "--allow", "CODE", "Silence the warnings with this code", common.silenced)->delimiter(',');
    addValue(app, "--color", "WHEN", "auto (default), always or never", [&](const std::string& word) {
      choose("value of --color", word, kColours);
      if (word != "auto") common.colour = word == "always";
    });
  }

  void addPreprocessor(CLI::App& app) {
    addList(app, "-I", "DIR", "Search DIR for the headers of C++ sources", request_.common.includeFolders);
    addList(app, "-D", "NAME[=VALUE]", "Define a macro for C++ sources", request_.common.macros);
    addList(app, "--exclude", "GLOB", "In a folder, pass over the files and folders that match",
            request_.common.excluded);
  }

  static void addKernels(CLI::App& app, std::vector<std::filesystem::path>& kernels) {
    addList(app, "--kernels", "X.cc", "A C++ or .cu file of hand-written kernels; may be repeated", kernels);
  }

  void addCheck() {
    auto [app, options] =
        addCommand("check", "Validate .op files, and the registrations of PyTorch and TensorFlow", checkCommand);
    addList(app, "FILE", "", "A .op, .pbtxt, .schemas or C++ file, or a folder to search for them", options.paths)
        ->required();
    addPreprocessor(app);
    app.footer("Example: opc check --target all -Werror ops/");
  }

  void addEval() {
    auto [app, options] = addCommand("eval", "Fold an expression, or every constant of a file, exactly", evalCommand);
    addValue(app, "EXPR", "", "A constant expression; it can use the names of FILE",
             [&expression = options.expression](const std::string& text) { expression = text; });
    addPath(app, "-f,--file", "FILE", "A .op file", options.file);
    app.add_flag("--table", options.table, "Show the value in every numeric kind");
    app.footer("Example: opc eval --table 'sqrt(2 / pi)'");
  }

  std::pair<CLI::App&, GenerateOptions&> addGenerator(const std::string& name, const std::string& help,
                                                      void (*command)(Session&, const GenerateOptions&)) {
    auto [app, options] = addCommand(name, help, command);
    addPath(app, "FILE", "", "A .op file", options.file)->required();
    addPath(app, "-o,--output", "DIR", "The folder to write into", options.folder)->required();
    addValue(app, "--for", "BINDING", fmt::format("{} (default: c)", fmt::join(kBindings, ", ")),
             [&binding = options.binding](const std::string& word) {
               binding = static_cast<Binding>(choose("binding", word, kBindings));
             });
    addValue(app, "--python", "PROGRAM", "The interpreter that a Python package is for (default: python3)",
             [&python = options.python](const std::string& program) { python = program; });
    addValue(app, "--isa", "SETS", "The CPU's instruction sets: all, or native for this machine alone (default: all)",
             [&isa = options.isa](const std::string& word) {
               isa = static_cast<Isa>(choose("choice of instruction sets", word, kIsas));
             });
    addDevices(app, options, "cpu, cuda, or both", "sm_80 and later");
    addPath(app, "--depfile", "FILE", "Write the files that were read, as a rule for Make or Ninja", options.depfile);
    app.footer(fmt::format("Example: opc {} nn.op -o out --for numpy", name));
    return {app, options};
  }

  void addGenerate() {
    addGenerator("gen", "Write the sources of kernels, typed stubs and bindings", genCommand);
    auto [app, options] = addGenerator("build", "Write those sources and compile them with $CXX", buildCommand);
    addKernels(app, options.kernels);
  }

  static void addCall(CLI::App& app, RunOptions& options, const std::string& examples) {
    addPath(app, "FILE", "", "A .op file", options.file)->required();
    addValue(app, "OP", "", "The op to run", [&op = options.op](const std::string& name) { op = name; })->required();
    addList(app, "VALUES", "", "An input, attribute or type: " + examples, options.values);
    addDevices(app, options, "cpu or cuda", "the one at hand");
  }

  void addRun() {
    auto [app, options] = addCommand("run", "Compile one op and run it on your data", runCommand);
    addCall(app, options, "x=data.npy, x=[1,2], eps=1e-5, T=float16");
    addPath(app, "-o,--output", "DIR", "Write DIR/<output>.npy instead of printing", options.folder);
    addKernels(app, options.kernels);
    app.footer("Example: opc run nn.op RMSNorm x=x.npy 'w=[1,1,2,2]' eps=1e-5");
  }

  void addBench() {
    auto [app, options] = addCommand("bench", "Time one op, and compare its speed with a copy's", benchCommand);
    addCall(app, options, "x=64x1024 for a shape, x=data.npy, eps=1e-5, T=float16");
    addKernels(app, options.kernels);
    app.footer("Example: opc bench nn.op RMSNorm x=64x1024 w=1024 T=bfloat16");
  }

  void addTest() {
    auto [app, options] = addCommand("test", "Compare native kernels with the reference evaluator", testCommand);
    addPath(app, "FILE", "", "A .op file", options.file)->required();
    addList(app, "OP", "", "The ops to test (default: all)", options.ops);
    addValue(app, "--seed", "N", "Seed of the random inputs (default: 1)",
             [&seed = options.seed](const std::string& text) {
               const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
               if (error == std::errc() && end == text.data() + text.size()) return;
               throw EnvironmentError(fmt::format("--seed takes a whole number below 2^64, not `{}`", text));
             });
    addDevices(app, options, "cpu, cuda, or both", "the one at hand");
    app.add_flag("--quick", options.quick, "Make half the calls, and no large ones");
    app.add_flag("--gradient-only", options.gradientOnly, "Leave out forward mode and the second order");
    app.footer("Example: opc test nn.op --target arm64");
  }

  void addConvert(const std::string& name, const std::string& help, void (*command)(Session&, const ConvertOptions&)) {
    auto [app, options] = addCommand(name, help, command);
    addPath(app, "FILE", "", "The file to convert", options.file)->required();
    addPath(app, "-o,--output", "FILE", "The file to write (default: standard output)", options.output);
    addValue(app, "--for", "FRAMEWORK", "torch or tensorflow (default: as the files say, or else tensorflow)",
             [&binding = options.binding](const std::string& word) {
               binding = choose("framework", word, kFrameworks) == 0 ? Binding::Torch : Binding::TensorFlow;
             });
    addPreprocessor(app);
  }

  void addCompat() {
    auto [app, options] = addCommand("compat", "Find changes that break callers or saved graphs", compatCommand);
    addPath(app, "OLD", "", "The earlier version: a .op, .pbtxt, .schemas or C++ file, or a folder", options.older)
        ->required();
    addPath(app, "NEW", "", "The later version, likewise", options.newer)->required();
    app.add_flag("--forward", request_.common.notesAreErrors, "Also fail if graphs saved by NEW may not load in OLD");
    addPreprocessor(app);
    app.footer("Example: opc compat released.pbtxt src/");
  }

  void addFmt() {
    auto [app, options] = addCommand("fmt", "Format .op files in place", fmtCommand);
    addList(app, "FILE", "", "A .op file, a folder to search, or - for standard input and output", options.paths)
        ->required();
    app.add_flag("--check", options.check, "Write nothing, and fail if a file would change");
    app.footer("Example: opc fmt --check ops/");
  }

  void addCompletion() {
    CLI::App& app = *app_.add_subcommand("completion", "Print a script for shell completion")->group("Commands");
    addValue(app, "SHELL", "", "bash, zsh or fish", [this](const std::string& word) {
      const auto shell = static_cast<Shell>(choose("shell", word, kShells));
      request_.command = [script = completionScript(shell, app_, choicesToComplete())](Session& session) {
        session.print(script);
      };
    })->required();
    app.footer("Example: source <(opc completion bash)");
  }

  void addExplain() {
    auto [app, options] = addCommand("explain", "Explain a diagnostic, or list them all", explainCommand);
    addValue(app, "CODE", "", "A code, such as constant-overflow",
             [&code = options.code](const std::string& name) { code = name; });
    app.add_flag("--markdown", options.markdown, "Print the page of the manual");
  }

  void addLoad() {
    auto [app, options] = addCommand("load", "Serve opc.load in Python, which runs this itself", loadCommand);
    addPath(app, "FILE", "", "A .op file to describe; without one, standard input has a request", options.file);
  }

  void addLanguageServer() {
    CLI::App& app = *app_.add_subcommand("lsp", "Serve an editor, on standard input and output")->group("Commands");
    app.add_flag("--stdio")->description("Changes nothing; some editors pass it");
    app.add_option("--clientProcessId", editor_, "End when this process, the editor, has ended")->type_name("PID");
    app.callback([this] {  // standard output and the exit status belong to the protocol
      request_.command = [editor = editor_](Session& session) {
        std::exit(lsp::serveStandardStreams(session.options, editor));
      };
    });
  }

  CLI::App app_{"Check tensor ops for every type and target, and compile them to native kernels", "opc"};
  Request request_;
  std::vector<std::string> targets_;
  pid_t editor_ = 0;
};

}  // namespace

Request parseArguments(std::vector<std::string> arguments) { return Parser().parse(std::move(arguments)); }

}  // namespace opc::cli
