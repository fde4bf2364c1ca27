// Protocol buffers' text format, LL(1). Which fields exist, and which of them need the colon, is the schema's business.
parser grammar ProtoTextParser;

tokens {
  NAME, NUMBER, STRING, COLON, COMMA, SEMICOLON, MINUS,
  LBRACE, RBRACE, LANGLE, RANGLE, LBRACKET, RBRACKET, INVALID
}

fields: field* EOF;

field: NAME COLON? (value | list) (COMMA | SEMICOLON)?;

list: LBRACKET (value (COMMA value)*)? RBRACKET;

value
    : LBRACE field* RBRACE
    | LANGLE field* RANGLE
    | STRING+
    | MINUS? (NAME | NUMBER)
    ;
