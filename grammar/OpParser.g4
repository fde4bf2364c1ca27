// The op language. The grammar is LL(1), so the generated parser never predicts or backtracks:
//  - frontend/token_cursor.cc inserts semicolons, and decides by lookahead which words are keywords and which commas
//    end a list;
//  - operators form flat chains, to which frontend/expression_builder.cc gives Go's precedence.
parser grammar OpParser;

options { superClass = DirectParser; }

@header {
#include "grammar/direct_parser.h"
}

tokens {
  Name, Integer, Float, Imaginary, Rune, String,
  Sign,          // + -
  Caret,         // ^
  Not,           // !
  GreaterEqual,  // >=
  Infix,         // * / % & &^ << >> | == != < <= > && ||
  Update,        // += and the like
  Assign,        // =
  Define,        // :=
  LeftParen, RightParen, LeftBracket, RightBracket, LeftBrace, RightBrace,
  Comma, TrailingComma, Semicolon, Dot, Ellipsis, At, Question, Colon,
  Package, Import, Const, Type, Func, Op, Assert, Attr, Require, Return, If, Else, For, In, Ref, Var, Break, Continue,
  Size, Each,
  Bad            // no rule accepts it
}

// Sequences of lines. frontend/parse.cc steps through these rules itself and runs the parser on one line at a time, so
// that the parse tree stays small and an error stays within its line.

file : (packageClause Semicolon)? (declaration Semicolon)* EOF ;

declaration
  : importClause
  | Const (constLine | LeftParen (constLine (Semicolon constLines)?)? RightParen)
  | typeDeclaration
  | funcHead block
  | (annotation Semicolon?)* opHead (LeftBrace member? (Semicolon member?)* RightBrace)?
  | assertion
  ;

constLines : (constLine (Semicolon constLines)?)? ;

member : attribute | requirement | sizeMember | statement ;

block : LeftBrace statement? (Semicolon statement?)* RightBrace ;

statement : assignment | variables | returnStatement | ifStatement | forHead block | Break | Continue ;

ifStatement : ifHead block (Else (ifStatement | block))? ;

// Declarations.

packageClause : Package name=Name ;

importClause : Import path=String ;

constLine : names+=Name (Comma names+=Name)* type=typeName? (Assign values+=expr (Comma values+=expr)*)? ;

typeDeclaration : Type name=Name Assign set=expr ;

assertion : Assert test=condition ;

condition : test=expr (Comma message=expr)? ;

funcHead
  : Func name=Name generics=typeParameters?
    LeftParen (groups+=parameterGroup (Comma groups+=parameterGroup)* TrailingComma?)? RightParen result=typeName
  ;

parameterGroup : names+=Name (Comma names+=Name)* type=typeName ;

// Signatures.

annotation : At name=Name (LeftParen (items+=setting (Comma items+=setting)* TrailingComma?)? RightParen)? ;

setting : head=value (Assign keyed=value)? ;

opHead : Op name=Name generics=typeParameters? inputs=arguments outputs=arguments? ;

typeParameters
  : LeftBracket groups+=typeParameterGroup (Comma groups+=typeParameterGroup)* TrailingComma? RightBracket
  ;

typeParameterGroup : names+=Name (Comma names+=Name)* variadic=Ellipsis? set=expr (Assign initial=value)? ;

arguments : LeftParen (groups+=argumentGroup (Comma groups+=argumentGroup)* TrailingComma?)? RightParen ;

argumentGroup
  : ref=Ref? (names+=Name | LeftParen names+=Name RightParen)
    (Comma (names+=Name | names+=Ref | LeftParen names+=Name RightParen))*
    (LeftBracket length=expr RightBracket)? type=typeName sizes=shape? (Assign initial=Name)?
  ;

shape
  : LeftBracket ((batch=Ellipsis | items+=dimension) (Comma items+=dimension)* TrailingComma?)? RightBracket
  ;

dimension : each=Each? (unknown=Question | size=expr) run=Ellipsis? (At (sign=Sign? axis=Integer | axis=Name))? ;

// It follows a name, where `if`, `for` and `in` have been taken for keywords.
typeName
  : name=(Name | If | For | In) (Dot selected=Name)? (LeftParen argument=expr RightParen)?
  | LeftParen inner=typeName RightParen
  ;

// Members and statements.

attribute
  : Attr name=Name (isList=LeftBracket RightBracket)? type=typeName (GreaterEqual minimum=operand)?
    (In (allowedList=list | allowedSet=expr))? (Assign initial=value)?
  ;

requirement : Require test=condition ;

sizeMember : Size name=Name Assign size=expr ;

assignment
  : targets+=operand (Comma targets+=operand)* how=(Assign | Define | Update) values+=expr (Comma values+=expr)*
  ;

variables
  : Var names+=Name (Comma names+=Name)*
    (type=typeName (LeftBracket (sizes+=expr (Comma sizes+=expr)* TrailingComma?)? RightBracket)?)?
    (Assign values+=expr (Comma values+=expr)*)?
  ;

returnStatement : Return values+=expr (Comma values+=expr)* ;

ifHead : If test=expr ;

forHead : For name=Name In extent=expr ;

// Values and expressions.

value : plain=expr | braced=list | Question ;

list : LeftBrace (items+=value (Comma items+=value)* TrailingComma?)? RightBrace ;

expr : head=operand (operators+=(Sign | Caret | GreaterEqual | Infix | In) tail+=operand)* ;

operand
  : (prefixes+=(Sign | Caret | Not))*
    ( atom=(Name | Integer | Float | Imaginary | Rune | String)
    | open=LeftParen inner=expr close=RightParen
    | open=LeftBracket inner=expr (over=loops | (Comma more+=expr)*) TrailingComma? close=RightBracket
    )
    (suffixes+=suffix)*
  ;

suffix
  : Dot Name
  | LeftBracket indices+=subscript (Comma indices+=subscript)* TrailingComma? RightBracket
  | LeftParen (items+=callArgument (over=loops | (Comma items+=callArgument)*) TrailingComma?)? RightParen
  ;

subscript : from=expr rest=range? | rest=range ;

range : Colon to=expr? (Colon by=expr?)? ;

callArgument : head=expr (Assign keyed=value)? ;

loops
  : For (batch=Ellipsis | names+=Name hows+=In values+=expr)
    (Comma names+=Name hows+=(In | Define) values+=expr)* (guard=If filter=expr)?
  ;
