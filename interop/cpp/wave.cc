#include "interop/cpp/wave.h"

#include <boost/wave.hpp>
#include <boost/wave/cpplexer/cpp_lex_iterator.hpp>
#include <boost/wave/cpplexer/cpp_lex_token.hpp>
#include <charconv>

namespace opc::interop {
namespace {

namespace wave = boost::wave;

// Wave knows a file by its name, so the file 7 is called "/7".
std::string fileName(uint32_t file) { return "/" + std::to_string(file); }

uint32_t fileNumber(std::string_view name) {
  uint32_t file = 0;
  if (!name.empty()) std::from_chars(name.data() + 1, name.data() + name.size(), file);
  return file;
}

template <class Token>
WavePlace placeOf(const Token& token) {
  const auto& position = token.get_position();
  return {fileNumber(position.get_file().c_str()), position.get_line(), position.get_column()};
}

template <class Tokens>
size_t weightOf(const Tokens& tokens) {
  constexpr size_t kBytesPerUnit = 16;
  size_t weight = 0;
  for (const auto& token : tokens) weight += 1 + (token.get_value().size() / kBytesPerUnit);
  return weight;
}

template <class Exception>
void reportFault(WaveHost& host, const Exception& error, bool abandoned) {
  host.fault({fileNumber(error.file_name()), error.line_no(), error.column_no()}, error.description(), abandoned);
}

template <class Exception>
bool spoilsExpansion(const Exception& error) {
  using Fault = wave::preprocess_exception;
  const int code = error.get_errorcode();
  return std::is_base_of_v<Fault, Exception> &&
         (code == Fault::too_few_macroarguments || code == Fault::too_many_macroarguments ||
          code == Fault::empty_macroarguments || code == Fault::improperly_terminated_macro ||
          code == Fault::invalid_concat || code == Fault::ill_formed_operator || code == Fault::misplaced_operator ||
          code == Fault::bad_has_include_expression);
}

// NOLINTBEGIN(readability-identifier-naming): Wave names these.
struct Hooks : wave::context_policies::default_preprocessing_hooks {
  WaveHost* host = nullptr;
  uint32_t resolved = 0;

  template <class Context>
  bool found_include_directive(const Context&, const std::string& name, bool) {
    resolved = host->resolve(name);
    return resolved == 0;
  }

  template <class Context>
  bool locate_include_file(Context&, std::string& path, bool, const char*, std::string& folder, std::string& native) {
    path = folder = native = fileName(resolved);
    return true;
  }

  template <class Context>
  void returning_from_include_file(const Context&) {
    host->close();
  }

  template <class Context, class Token, class Tokens, class Iterator>
  bool expanding_function_like_macro(const Context&, const Token&, const std::vector<Token>&, const Tokens& definition,
                                     const Token& call, const std::vector<Tokens>& arguments, const Iterator&,
                                     const Iterator&) {
    size_t weight = 0;
    for (const Tokens& argument : arguments) weight += weightOf(argument);
    size_t copies = 0;
    for (const Token& token : definition) {
      if (IS_CATEGORY(wave::token_id(token), wave::ParameterTokenType)) ++copies;
    }
    host->beginMacro(placeOf(call), weight, copies);
    return false;
  }

  template <class Context, class Token, class Tokens>
  bool expanding_object_like_macro(const Context&, const Token&, const Tokens&, const Token& call) {
    host->beginMacro(placeOf(call), 0, 0);
    return false;
  }

  template <class Context, class Tokens>
  void expanded_macro(const Context&, const Tokens& result) {
    host->substituted(weightOf(result));
  }

  template <class Context, class Tokens>
  void rescanned_macro(const Context&, const Tokens& result) {
    host->endMacro(weightOf(result));
  }

  // Returning, rather than throwing, is what keeps Wave's stack of conditions right. But after a fault in an
  // expansion it would go on with a null token.
  template <class Context, class Exception>
  void throw_exception(const Context&, const Exception& error) {
    if (spoilsExpansion(error)) throw error;
    reportFault(*host, error, false);
  }
};

struct TextFromHost {
  template <class Iteration>
  class inner {  // NOLINT(bugprone-crtp-constructor-accessibility): Wave derives from it
   public:
    template <class Position>
    static void init_iterators(Iteration& iteration, const Position&, wave::language_support language) {
      using Iterator = typename Iteration::iterator_type;
      iteration.text_ = iteration.ctx.get_hooks().host->open(fileNumber(iteration.filename.c_str()));
      iteration.first =
          Iterator(iteration.text_.begin(), iteration.text_.end(), Position(iteration.filename), language);
      iteration.last = Iterator();
    }

   private:
    std::string text_;
  };
};
// NOLINTEND(readability-identifier-naming)

// This is the lexer that libboost_wave holds ready-made.
using Lexer = wave::cpplexer::lex_iterator<wave::cpplexer::lex_token<>>;
using Context = wave::context<std::string::iterator, Lexer, TextFromHost, Hooks>;

bool isBlank(wave::token_id id) {
  return IS_CATEGORY(id, wave::WhiteSpaceTokenType) || IS_CATEGORY(id, wave::EOLTokenType) ||
         IS_CATEGORY(id, wave::EOFTokenType);
}

}  // namespace

void runWave(std::string text, WaveHost& host) {
  Hooks hooks;
  hooks.host = &host;
  Context context(text.begin(), text.end(), fileName(0).c_str(), hooks);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the enum is a set of flags.
  context.set_language(static_cast<wave::language_support>(
      wave::support_cpp2a | wave::support_option_no_character_validation | wave::support_option_prefer_pp_numbers |
      wave::support_option_include_guard_detection));
  Context::iterator_type token = context.begin();
  for (bool started = false;; started = true) {
    try {
      if (started) ++token;
      if (token == context.end()) return;
      if (isBlank(*token)) continue;
      host.token({token->get_value().c_str(), token->get_value().size()}, placeOf(*token));
    } catch (const wave::cpp_exception& error) {
      reportFault(host, error, true);
    } catch (const wave::cpplexer::cpplexer_exception& error) {
      reportFault(host, error, true);
    }
  }
}

}  // namespace opc::interop
