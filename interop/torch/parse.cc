#include "interop/torch/parse.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnostics/spelling.h"
#include "grammar/SchemaParser.h"
#include "grammar/stop_at_first_error.h"
#include "interop/characters.h"
#include "interop/torch/defaults.h"
#include "support/limits.h"

namespace opc::interop::torch {
namespace {

using Grammar = grammar::SchemaParser;
static_assert(static_cast<size_t>(Form::Name) == Grammar::NAME &&
              static_cast<size_t>(Form::Invalid) == Grammar::INVALID);

struct Unexpected {
  size_t token;
  std::string_view expected;
};

[[noreturn]] void stopAtError(antlr4::Parser& parser) {
  const antlr4::misc::IntervalSet set = parser.getExpectedTokens();
  const auto has = [&](size_t type) { return set.contains(type); };
  const size_t token = parser.getCurrentToken()->getTokenIndex();
  if (has(antlr4::Token::EOF)) throw Unexpected{token, "the end of the schema"};
  if (has(Grammar::COMMA) && has(Grammar::RPAREN)) throw Unexpected{token, "`,` or `)`"};
  for (const auto& [type, words] : {std::pair<size_t, std::string_view>{Grammar::STRING, "a value"},
                                    {Grammar::NONE_TYPE, "a type"},
                                    {Grammar::NAME, "a name"},
                                    {Grammar::RPAREN, "`)`"},
                                    {Grammar::RBRACKET, "`]`"},
                                    {Grammar::ARROW, "`->` and the results"},
                                    {Grammar::NUMBER, "a number"},
                                    {Grammar::COMMA, "`,`"},
                                    {Grammar::COLON, "`::`"},
                                    {Grammar::DOT, "`.`"}}) {
    if (has(type)) throw Unexpected{token, words};
  }
  throw Unexpected{token, "`(`"};
}

// What C++ and Python call a type of a schema.
std::string_view schemaNameOf(std::string_view word) {
  if (isOneOf(word, {"double", "float32", "float64"})) return "float";
  if (isOneOf(word, {"long", "size_t", "unsigned", "int32", "int64", "int32_t", "int64_t", "uint64_t"})) return "int";
  if (isOneOf(word, {"string", "String", "string_view"})) return "str";
  if (isOneOf(word, {"dtype", "Dtype"})) return "ScalarType";
  if (word == "boolean") return "bool";
  if (word == "IntArrayRef") return "int[]";
  if (word == "SymIntArrayRef") return "SymInt[]";
  if (word == "TensorList") return "Tensor[]";
  for (const std::string_view name : baseNames()) {
    if (std::ranges::equal(name, word, {}, toLower, toLower)) return name;
  }
  return closestWord(word, baseNames());
}

struct Marked {
  Type type;
  std::string alias;
  bool written = false;
};

// Turns the parse tree into a schema.
class Reader {
 public:
  Reader(std::string_view text, std::span<const Token> tokens, TypeVariables variables)
      : text_(text), tokens_(tokens), variables_(variables) {}

  Parsed read(Grammar::DeclarationContext& declaration) && {
    Schema& schema = parsed_.schema;
    readName(declaration);
    schema.isOnlyName = declaration.LPAREN() == nullptr;
    if (schema.isOnlyName) return std::move(parsed_);
    readArguments(declaration.argument());
    schema.resultsRange = rangeOf(declaration.results());
    for (Grammar::ResultContext* result : declaration.results()->result()) {
      if (schema.moreResults) fault(rangeOf(result), "`...` must be the last result");
      schema.moreResults = result->DOTS() != nullptr;
      if (!schema.moreResults) schema.results.push_back(readParameter(result, result->sized(), result->name()));
    }
    if (parsed_.faults.empty())
      schema.signature = onOneLine(tokens_.subspan(declaration.LPAREN()->getSymbol()->getTokenIndex()), text_);
    return std::move(parsed_);
  }

 private:
  Range rangeOf(antlr4::Token* token) const { return tokens_[token->getTokenIndex()].range; }
  Range rangeOf(antlr4::tree::TerminalNode* node) const { return rangeOf(node->getSymbol()); }
  Range rangeOf(antlr4::ParserRuleContext* rule) const {
    return rangeOf(rule->getStart()).through(rangeOf(rule->getStop()));
  }
  std::string textOf(auto* node) const { return std::string(rangeOf(node).of(text_)); }

  void fault(Range range, std::string message, std::optional<Edit> edit = std::nullopt) {
    parsed_.faults.push_back({range, std::move(message), std::move(edit)});
  }

  void readName(Grammar::DeclarationContext& declaration) {
    const std::vector<Grammar::NameContext*> parts = declaration.name();
    Schema& schema = parsed_.schema;
    const bool isQualified = !declaration.COLON().empty();
    schema.name = {isQualified ? textOf(parts[0]) : "", textOf(parts[isQualified ? 1 : 0])};
    schema.nameRange = rangeOf(parts.front()).through(rangeOf(parts.back()));
    if (declaration.DOT() == nullptr) return;
    const std::string overload = textOf(parts.back());
    schema.name.name += "." + overload;
    if (overload != "default" && !overload.starts_with("__")) return;
    const size_t first = overload.find_first_not_of('_');
    const std::string kept = overload == "default" || first == std::string::npos ? "" : "." + overload.substr(first);
    fault(rangeOf(parts.back()), fmt::format("an overload cannot be called {}", overload),
          Edit{rangeOf(declaration.DOT()).through(rangeOf(parts.back())), kept});
  }

  void readArguments(const std::vector<Grammar::ArgumentContext*>& written) {
    Schema& schema = parsed_.schema;
    bool keywordOnly = false;
    bool afterDefault = false;
    bool isOrdered = true;
    for (Grammar::ArgumentContext* each : written) {
      keywordOnly = keywordOnly || each->STAR() != nullptr;
      if (each->DOTS() != nullptr) {
        schema.moreArguments = true;
        if (each != written.back()) {
          fault(rangeOf(each), "`...` must be the last argument");
        } else if (afterDefault) {
          fault(rangeOf(each), "a schema with `...` can have no defaults");
        }
      }
      if (each->sized() == nullptr) continue;
      Parameter& argument = schema.arguments.emplace_back(readParameter(each, each->sized(), each->name()));
      argument.keywordOnly = keywordOnly;
      if (Grammar::ValueContext* value = each->value()) {
        afterDefault = true;
        const size_t first = value->getStart()->getTokenIndex();
        readDefault(argument, tokens_.subspan(first, value->getStop()->getTokenIndex() + 1 - first), text_,
                    parsed_.faults);
      } else if (afterDefault && !keywordOnly && !argument.type.is(kList) && std::exchange(isOrdered, false)) {
        fault(argument.nameRange, fmt::format("{} has no default, and follows an argument that has one", argument.name),
              Edit{argument.whole, "*, " + textOf(each)});
      }
    }
  }

  Parameter readParameter(antlr4::ParserRuleContext* whole, Grammar::SizedContext* sized, Grammar::NameContext* name) {
    Parameter parameter{
        .whole = rangeOf(whole), .typeRange = rangeOf(sized), .baseRange = rangeOf(sized->type()->base())};
    parameter.nameRange = name != nullptr ? rangeOf(name) : parameter.typeRange;
    if (name != nullptr) parameter.name = textOf(name);
    Marked marked = readType(*sized->type());
    if (antlr4::tree::TerminalNode* number = sized->NUMBER()) {
      const std::optional<int64_t> size = leadingInteger(textOf(number));
      if (!size) fault(rangeOf(number), "this is not the size of a list");
      parameter.size = static_cast<int32_t>(size.value_or(0));
      makeList(marked, sized->alias());
      if (sized->QUESTION() != nullptr) marked.type = optionalOf(std::move(marked.type));
    }
    parameter.type = std::move(marked.type);
    parameter.alias = std::move(marked.alias);
    parameter.written = marked.written;
    return parameter;
  }

  Marked readType(Grammar::TypeContext& written) {
    Marked marked = readBase(*written.base());
    for (Grammar::SuffixContext* suffix : written.suffix()) {
      if (suffix->EMPTY() != nullptr) {
        makeList(marked, suffix->alias());
        continue;
      }
      if (marked.type.is("None")) fault(rangeOf(suffix), "None cannot be optional", Edit{rangeOf(suffix), ""});
      marked.type = optionalOf(std::move(marked.type));
    }
    return marked;
  }

  // A list without marks of its own is written to if its elements are.
  void makeList(Marked& marked, Grammar::AliasContext* alias) {
    const std::string elements = std::exchange(marked.alias, "");
    marked.type = listOf(std::move(marked.type));
    readAlias(alias, marked);
    if (!elements.empty()) marked.alias += fmt::format("[{}]", elements);
  }

  Marked readBase(Grammar::BaseContext& written) {
    const std::string word = textOf(written.getStart());
    Marked marked{{word == "(" ? std::string(kTuple) : word}};
    for (Grammar::TypeContext* part : written.type()) marked.type.parts.push_back(erased(readType(*part).type));
    if (written.CLASS() != nullptr) {
      for (Grammar::NameContext* part : written.name()) marked.type.name += "." + textOf(part);
      if (!marked.type.name.starts_with("__torch__.torch.classes."))
        fault(rangeOf(&written), "a class is written __torch__.torch.classes.namespace.Name");
    } else if (written.DICT() != nullptr) {
      const Type& key = marked.type.parts[0];
      if (!isOneOf(key.name, {"int", "float", "complex", "bool", "str", "Tensor", "Device", "Any"}))
        fault(rangeOf(written.type(0)), fmt::format("{} cannot be the key of a Dict", describe(key)));
    } else if (written.UNION() != nullptr) {
      marked.type = unite(marked.type.parts, rangeOf(&written));
    } else if (written.LPAREN() == nullptr) {
      marked.type = baseType(word);
      checkBaseName(word, rangeOf(written.getStart()));
    }
    readAlias(written.alias(), marked);
    return marked;
  }

  void checkBaseName(const std::string& word, Range range) {
    if (std::ranges::count(baseNames(), word) > 0 || (variables_ == TypeVariables::Allowed && isLower(word[0]))) return;
    const std::string_view meant = word == "void" ? "()" : schemaNameOf(word);
    fault(range, fmt::format("{} is not a type of a schema", word),
          meant.empty() ? std::nullopt : std::optional(Edit{range, std::string(meant)}));
  }

  // With its members in one order, and none that another includes.
  Type unite(std::vector<Type> members, Range range) {
    std::map<std::string, Type> distinct;
    while (!members.empty()) {
      Type member = std::move(members.back());
      members.pop_back();
      if (member.is(kOptional)) members.push_back({"None"});
      if (member.is("Scalar")) member = {"Union", {{"int"}, {"float"}, {"complex"}}};
      if (member.is(kOptional) || member.is("Union")) {
        std::ranges::move(member.parts, std::back_inserter(members));
      } else {
        distinct.emplace(describe(member), member);
      }
    }
    if (distinct.size() < 2 || distinct.contains("Any")) fault(range, "a Union needs two types that differ");
    const bool isOptional = distinct.size() == 2 && distinct.erase("None") > 0;
    for (auto& [text, member] : distinct) members.push_back(std::move(member));
    return isOptional ? optionalOf(std::move(members[0])) : Type{"Union", std::move(members)};
  }

  void readAlias(Grammar::AliasContext* alias, Marked& marked) {
    if (alias == nullptr) return;
    marked.written = alias->BANG() != nullptr;
    const std::vector<Grammar::SetsContext*> sets = alias->sets();
    // PyTorch numbers the sets that a lone `!` stands for.
    marked.alias = sets.empty()
                       ? fmt::format("${}", unnamedSets_++)
                       : fmt::format("{}{}>{}", setsOf(sets.front()), marked.written ? "!" : "", setsOf(sets.back()));
  }

  std::string setsOf(Grammar::SetsContext* sets) const {
    std::set<std::string> names;
    for (; sets != nullptr; sets = sets->sets()) names.insert(textOf(sets->getStart()));
    return fmt::format("{}", fmt::join(names, "|"));
  }

  std::string_view text_;
  std::span<const Token> tokens_;
  TypeVariables variables_;
  Parsed parsed_;
  int unnamedSets_ = 0;
};

// Each bracket, `[]`, `?` and `|` is a level of recursion until a comma outside of it.
const Token* findTooDeep(std::span<const Token> tokens) {
  std::vector<int> outer;
  int depth = 0;
  int deepest = 0;  // of the types that a suffix here would wrap
  for (const Token& token : tokens) {
    if (token.form == Form::Open || token.form == Form::Results) {
      outer.push_back(std::exchange(deepest, 0));
    } else if (token.form == Form::Close && !outer.empty()) {
      depth = deepest = std::max({deepest, depth, outer.back()}) + 1;
      outer.pop_back();
    } else if (token.form == Form::Comma) {
      deepest = std::max(deepest, std::exchange(depth, 0));
    } else if (token.form == Form::Empty || token.form == Form::Question || token.form == Form::Bar) {
      ++depth;
    }
    if (std::max<size_t>(depth, outer.size()) > Limits::kNesting) return &token;
  }
  return nullptr;
}

std::string complaintAbout(const Token& token, std::string_view expected, std::string_view text) {
  const std::string_view found = token.range.of(text);
  if (token.form == Form::Newline) return "a schema breaks lines only inside brackets";
  if (token.form == Form::Invalid && isQuote(found[0])) return "this string does not end";
  const bool isReserved = token.form == Form::Keyword || (token.form >= Form::None && token.form <= Form::Boolean);
  if (isReserved && expected == "a name") return fmt::format("{} is a keyword of TorchScript, and no name", found);
  return fmt::format("expected {}", expected);
}

}  // namespace

Parsed parse(std::string_view text, std::span<const Token> tokens, TypeVariables variables) {
  if (const Token* deep = findTooDeep(tokens))
    return {.faults = {{deep->range, fmt::format("nesting is deeper than {}", Limits::kNesting), {}, true}}};
  std::vector<std::unique_ptr<antlr4::Token>> list;
  for (const Token& token : tokens) {
    const size_t type = token.form == Form::End ? antlr4::Token::EOF : static_cast<size_t>(token.form);
    list.push_back(std::make_unique<antlr4::CommonToken>(type));
  }
  antlr4::ListTokenSource source(std::move(list));
  antlr4::CommonTokenStream stream(&source);
  Grammar parser(&stream);
  parser.setErrorHandler(std::make_shared<grammar::StopAtFirstError>(stopAtError));
  try {
    return Reader(text, tokens, variables).read(*parser.declaration());
  } catch (const Unexpected& stop) {
    const Token& token = tokens[stop.token];
    return {.faults = {{token.range, complaintAbout(token, stop.expected, text)}}, .unexpected = stop.token};
  }
}

}  // namespace opc::interop::torch
