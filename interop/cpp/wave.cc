#include "interop/cpp/wave.h"

#include <boost/wave.hpp>
#include <boost/wave/cpplexer/cpp_lex_iterator.hpp>
#include <boost/wave/cpplexer/cpp_lex_token.hpp>
#include <charconv>
#include <utility>

// The lexer and the grammar of directives are compiled here, although libboost_wave has them. It has its own pool of
// tokens, and a token that is made in one pool and freed into the other is never reused.
#include <boost/wave/cpplexer/re2clex/cpp_re2c_lexer.hpp>
#include <boost/wave/grammars/cpp_grammar.hpp>

#include "interop/cpp/condition.h"

namespace opc::interop {
namespace {

namespace wave = boost::wave;

// These are the ones for which libboost_wave holds the other grammars ready-made.
using Token = wave::cpplexer::lex_token<>;
using Lexer = wave::cpplexer::lex_iterator<Token>;
using Tokens = wave::grammars::expression_grammar_gen<Token>::token_sequence_type;

using Fault = wave::preprocess_exception;

// Wave knows a file by its name, so the file 7 is called "/7".
std::string fileName(uint32_t file) { return "/" + std::to_string(file); }

uint32_t fileNumber(std::string_view name) {
  uint32_t file = 0;
  if (!name.empty()) std::from_chars(name.data() + 1, name.data() + name.size(), file);
  return file;
}

WavePlace placeOf(const Token& token) {
  const auto& position = token.get_position();
  return {fileNumber(position.get_file().c_str()), position.get_line(), position.get_column()};
}

size_t weightOf(const Tokens& tokens) {
  constexpr size_t kBytesPerUnit = 16;
  size_t weight = 0;
  for (const auto& token : tokens) weight += 1 + (token.get_value().size() / kBytesPerUnit);
  return weight;
}

bool is(const Token& token, wave::token_id id) { return BASE_TOKEN(wave::token_id(token)) == id; }

// Abandons the expansion.
[[noreturn]] void refuse(const Token& token, const std::string& reason) {
  const auto& position = token.get_position();
  throw Fault(("error: " + reason).c_str(), Fault::ill_formed_operator, position.get_line(), position.get_column(),
              position.get_file().c_str());
}

// Wave would take a `##` that no definition spells for an operator, and reads out of bounds after a faulty _Pragma.
void refuseMadeOperators(const Tokens& tokens) {
  for (const Token& token : tokens) {
    if (is(token, wave::T_POUND_POUND)) refuse(token, "## is the argument or the result of a macro");
    if (token.get_value() == "_Pragma") refuse(token, "_Pragma is made by pasting");
  }
}

WaveUse useOf(const Token& call, const Tokens& definition) {
  WaveUse use{placeOf(call), weightOf(definition)};
  bool isOperand = false;
  for (const Token& token : definition) {
    const wave::token_id id = token;
    if (IS_CATEGORY(id, wave::WhiteSpaceTokenType)) continue;
    // Wave would take the variable arguments for the operand, even if there are none.
    if (isOperand && IS_EXTCATEGORY(id, wave::OptParameterTokenType)) refuse(call, "__VA_OPT__ follows # or ##");
    if (IS_CATEGORY(id, wave::ParameterTokenType)) ++use.copies;
    if (id == wave::T_POUND_POUND) ++use.pastes;
    if (id == wave::T_POUND) ++use.quotes;
    isOperand = id == wave::T_POUND_POUND || id == wave::T_POUND;
  }
  return use;
}

// A name that is left in a condition is 0, and `and` is `&&`.
std::string spellingInCondition(const Token& token) {
  const wave::token_id id = token;
  if (IS_CATEGORY(id, wave::IdentifierTokenType) || IS_CATEGORY(id, wave::KeywordTokenType) ||
      IS_CATEGORY(id, wave::BoolLiteralTokenType)) {
    return id == wave::T_TRUE ? "1" : "0";
  }
  return IS_CATEGORY(id, wave::OperatorTokenType) ? wave::get_token_value(BASE_TOKEN(id)) : token.get_value().c_str();
}

// Leaves Wave a 1, a 0, or an empty condition, which it reports and takes as false.
void finishCondition(Tokens& condition) {
  std::vector<std::string> spellings;
  for (const Token& token : condition) {
    if (!IS_CATEGORY(wave::token_id(token), wave::WhiteSpaceTokenType)) spellings.push_back(spellingInCondition(token));
  }
  const std::optional<bool> holds = evaluateCondition(spellings);
  condition = holds ? Tokens{Token(wave::T_INTLIT, *holds ? "1" : "0", condition.front().get_position())} : Tokens();
}

template <class Exception>
void reportFault(WaveHost& host, const Exception& error, bool abandoned) {
  host.fault({fileNumber(error.file_name()), error.line_no(), error.column_no()}, error.description(), abandoned);
}

template <class Exception>
bool spoilsExpansion(const Exception& error) {
  const int code = error.get_errorcode();
  // After a faulty `defined`, Wave would try the same token again.
  const std::string_view description = error.description();
  const bool stalls = description.find("defined(): ") != std::string_view::npos ||
                      description.find("__has_include(): ") != std::string_view::npos;
  return std::is_base_of_v<Fault, Exception> &&
         (code == Fault::too_few_macroarguments || code == Fault::too_many_macroarguments ||
          code == Fault::empty_macroarguments || code == Fault::improperly_terminated_macro ||
          code == Fault::invalid_concat || code == Fault::ill_formed_operator || code == Fault::misplaced_operator ||
          code == Fault::bad_has_include_expression || stalls);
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

  // Without a directive before it, this is for __has_include.
  template <class Context>
  bool locate_include_file(Context&, std::string& path, bool isSystem, const char*, std::string& folder,
                           std::string& native) {
    if (resolved == 0) return host->hasHeader(isSystem ? '<' + path + '>' : '"' + path + '"');
    path = folder = native = fileName(std::exchange(resolved, 0));
    return true;
  }

  template <class Context>
  void returning_from_include_file(const Context&) {
    host->close();
  }

  template <class Context, class Iterator>
  bool expanding_function_like_macro(const Context&, const Token& name, const std::vector<Token>&,
                                     const Tokens& definition, const Token& call, const std::vector<Tokens>& arguments,
                                     const Iterator&, const Iterator&) {
    WaveUse use = useOf(call, definition);
    use.isOptional = name.get_value() == "__VA_OPT__";
    for (const Tokens& argument : arguments) {
      use.argumentWeight += weightOf(argument);
      if (use.pastes > 0) refuseMadeOperators(argument);
    }
    host->beginMacro(use);
    return false;
  }

  template <class Context>
  bool expanding_object_like_macro(const Context&, const Token&, const Tokens& definition, const Token& call) {
    host->beginMacro(useOf(call, definition));
    return false;
  }

  template <class Context>
  void expanded_macro(const Context&, const Tokens& result) {
    refuseMadeOperators(result);
    host->substituted(weightOf(result));
  }

  // Wave recurses until it has a token to hand out, and keeps the last one of a result for the next round. So that
  // `E()E()E()...` cannot overflow the stack, no result has fewer than two. The list is a variable of Wave's.
  template <class Context>
  void rescanned_macro(const Context&, const Tokens& result) {
    host->endMacro(weightOf(result));
    if (result.size() == 1)
      const_cast<Tokens&>(result).emplace_front(wave::T_PLACEHOLDER, "", result.back().get_position());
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

using Context = wave::context<std::string::iterator, Lexer, TextFromHost, Hooks>;

bool isBlank(wave::token_id id) {
  return IS_CATEGORY(id, wave::WhiteSpaceTokenType) || IS_CATEGORY(id, wave::EOLTokenType) ||
         IS_CATEGORY(id, wave::EOFTokenType);
}

}  // namespace
}  // namespace opc::interop

// Wave has no hook between the expansion of a condition and its evaluation, but this step comes there.
template <>
void boost::wave::impl::pp_iterator_functor<opc::interop::Context>::replace_undefined_identifiers(
    token_sequence_type& expanded) {
  opc::interop::finishCondition(expanded);
}

namespace opc::interop {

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
