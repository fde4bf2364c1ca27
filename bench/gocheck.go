// Command gocheck parses and type-checks the Go file that it is given, as `opc check` does.
package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
)

func main() {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, os.Args[1], nil, parser.SkipObjectResolution)
	if err != nil {
		log.Fatal(err)
	}
	config := types.Config{Sizes: types.SizesFor("gc", "amd64")}
	if _, err := config.Check(file.Name.Name, files, []*ast.File{file}, nil); err != nil {
		log.Fatal(err)
	}
}
