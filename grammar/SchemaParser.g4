// The schema of a PyTorch op, or only its name. LL(1). Which types exist, and which defaults they take, is checked later.
parser grammar SchemaParser;

// EMPTY is `[]`, and RESULTS a `(` that follows `->`. WRAPPER is Future, RRef or Await, and CLASS is `__torch__`.
tokens {
  NAME, DICT, UNION, WRAPPER, CLASS, NONE, NONE_TYPE, BOOLEAN, NUMBER, STRING, KEYWORD,
  LPAREN, RESULTS, RPAREN, LBRACKET, RBRACKET, EMPTY,
  COMMA, COLON, DOT, DOTS, STAR, BAR, BANG, QUESTION, EQUALS, MINUS, ARROW, NEWLINE, INVALID
}

declaration: name (COLON COLON name)? (DOT name)? (LPAREN (argument (COMMA argument)*)? RPAREN ARROW results)? EOF;

argument: STAR | DOTS | sized name (EQUALS value)?;

results: RESULTS (result (COMMA result)*)? RPAREN | result;

result: DOTS | sized name?;

sized: type (LBRACKET NUMBER RBRACKET alias? QUESTION?)?;

type: base suffix*;

base
    : (NAME | NONE | NONE_TYPE) alias?
    | DICT LPAREN type COMMA type RPAREN alias?
    | UNION LPAREN type (COMMA type)* RPAREN alias?
    | WRAPPER LPAREN type RPAREN
    | CLASS DOT name DOT name DOT name DOT name
    | LPAREN (type (COMMA type)*)? RPAREN
    ;

suffix: EMPTY alias? | QUESTION;

alias: BANG | LPAREN sets BANG? (ARROW sets)? RPAREN;

// After a `*`, PyTorch reads no more names.
sets: name (BAR sets)? | STAR (BAR STAR?)*;

value: constant | EMPTY | LBRACKET constant (COMMA constant)* RBRACKET;

constant: NONE | BOOLEAN | STRING | name | MINUS? NUMBER;

name: NAME | DICT | UNION | WRAPPER | CLASS;
